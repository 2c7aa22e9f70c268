"""Where a crawl stands between two steps.

A *sweep* is one walk from the seeds until the frontier is empty or the page budget is spent. It usually fills one
round, and runs over several if `max_time` cuts them short.
"""

from dataclasses import asdict, dataclass
from enum import StrEnum, auto

import flow


class Stage(StrEnum):
    COMPACTING = auto()
    REPLAYING = auto()
    """Emitting the pages that this sweep fetched before this round."""
    SEEDING = auto()
    FETCHING = auto()
    CLOSING = auto()
    """Emitting or dropping the stored pages that the round did not reach."""
    PRUNING = auto()
    DONE = auto()


@dataclass
class Progress:
    sweep: int = 0
    fresh_from: int = 0
    """What was fetched in this sweep or a later one is not asked for again. An edit starts a sweep but keeps this."""
    swept: bool = True
    """The sweep is over."""
    parked: int = 0
    published: int = 0
    """The pages in the last committed snapshot."""
    owes_sweep: bool = False
    """Options were edited since the sweep began."""
    may_shrink: bool = False
    """Options were edited since the last whole sweep was committed, so a smaller snapshot is no sign of an outage."""

    stamp: int = 0
    """Marks the pages emitted in this attempt at a round."""
    fetching_round: int = 0
    """The number of the last round that was not offline, by which a redone one is known."""
    is_redone: bool = False
    offline: bool = False
    stage: Stage = Stage.DONE
    cursor: int = 0
    pages: int = 0
    elapsed: float = 0.0
    first_error: str | None = None

    @classmethod
    def load(cls, state: flow.State) -> "Progress":
        progress = cls(**state.get("progress", {}))
        progress.stage = Stage(progress.stage)
        return progress

    def save(self, state: flow.State) -> None:
        state.put("progress", asdict(self))

    def enter(self, stage: Stage) -> None:
        self.stage, self.cursor = stage, 0
