"""What a user gives to DICE, and what comes back."""

from typing import Annotated, Literal

import polars as pl
from pydantic import Field

import flow

COLUMNS = pl.Schema(
    {
        "words": pl.List(pl.String),
        "size": pl.Int64(),
        "count": pl.Int64(),
        "pages": pl.Int64(),
        "interest": pl.Float64(),
        "url": pl.String(),
    }
)


class DiceOptions(flow.Options):
    min_support: int = Field(10, ge=1)
    """The fewest pages that must hold a set."""
    max_size: int = Field(4, ge=2, le=12)
    """The most words in a set."""
    top: Annotated[int, flow.Tuning] = Field(1000, ge=1)
    """How many sets of each size to report. All sizes together get half of `pool` at most."""
    pool: int = Field(100_000, ge=10, le=20_000_000)
    """How many sets are held at a time. A larger pool finds more, and takes more memory and time."""
    window: int = Field(5000, ge=1, le=1_000_000)
    """How many pages are counted between two redraws, and held in memory together."""
    laps: Annotated[int, flow.Tuning] = Field(20, ge=1)
    """The most times to go round the pages after a round's last one. The default mode stops once laps gain little."""
    stop_words: list[str] | flow.SpecPath = Field(default_factory=list)
    """Words to leave out: a list, or the path of a text file of them, in which `#` starts a comment."""
    seed: int = 0
    """The same seed and the same order of pages give the same table."""
    mode: Literal["default", "classic"] = "default"
    """With "classic", the five published rules draw, in equal shares."""
    fold: bool | None = None
    """Show words that share their pages once, and not as all their subsets. It is on unless `mode` is "classic"."""
    content_only: bool = False
    """Mine each page's `html` without its menus, sidebars, header and footer."""
    column: str = "text"
    """The column that holds the text."""

    @property
    def folds(self) -> bool:
        return self.mode != "classic" if self.fold is None else self.fold

    @property
    def kept(self) -> int:
        """How many judged sets of each size stay in the pool. They are the "interesting" ones."""
        return max(1, min(max(6 * self.top, 2000), self.pool // 2 // (self.max_size - 1)))
