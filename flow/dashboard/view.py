"""A viewer's choice of rows from a table."""

from dataclasses import dataclass

import polars as pl

from flow.dashboard.cells import as_text

_CHART_POINTS = 120


@dataclass(frozen=True)
class View:
    search: str = ""
    sort: str | None = None
    descending: bool = False
    offset: int = 0
    limit: int = 20

    def arrange(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The rows that hold each word searched for, in any column and any case, in the order asked for."""
        if (words := self.search.lower().split()) and frame.width:
            text = as_text(frame).select(pl.concat_str(pl.nth(range(frame.width)), separator="\n", ignore_nulls=True))
            lowered = text.to_series().str.to_lowercase()
            frame = frame.filter(*(lowered.str.contains(word, literal=True) for word in words))
        if self.sort in frame.columns:
            key = pl.nth(frame.columns.index(self.sort))
            frame = frame.sort(key, descending=self.descending, nulls_last=True, maintain_order=True)
        return frame


def chart_rows(frame: pl.DataFrame, x: str, y: str) -> pl.DataFrame | None:
    """Few enough points to draw, evenly spread and ending with the last."""
    if x == y or not {x, y} <= set(frame.columns) or not frame.schema[y].is_numeric():
        return None
    points = frame[[x, y]].drop_nulls()
    if points.schema[x].is_numeric() or points.schema[x].is_temporal():
        points = points.sort(pl.nth(0))
    step = -(-points.height // _CHART_POINTS) or 1
    return points.gather_every(step, offset=(points.height - 1) % step)
