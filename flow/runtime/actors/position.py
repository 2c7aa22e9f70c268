"""How far an operator has come in its round. It is saved with each checkpoint."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


def runtime_owner(name: str) -> str:
    """The owner, in the store, of what the runtime keeps about an operator."""
    return f"{name}~runtime"


class Phase(StrEnum):
    NEW = "new"  # start_round is owed
    OPEN = "open"  # taking input
    CLOSING = "closing"  # working after end_round
    ANSWERING = "answering"  # answer is owed
    SENDING = "sending"  # the answer, or a kept round, is going out in slices
    DONE = "done"  # this stands for the round's mark on every channel out of the operator
    COMMITTED = "committed"  # after_round is owed
    RESTING = "resting"


@dataclass
class Position:
    phase: Phase = Phase.RESTING
    ended: list[str] = field(default_factory=list)
    """The ports for which end_input has been called."""
    sent: dict[str, int] = field(default_factory=dict)
    """For each output, the rows of the answer that have gone out."""
    taken: int = 0
    """Rows taken in this round."""
    due: bool = True
    """False in a round that another operator asked for."""
    replaying: bool = False
    keeping: bool = False
    """The round's output has been going to disk since its start."""
    kept: bool = False
    """A whole round of output is on disk, to be replayed."""
    rounds: int = 0
    """In how many rounds of this run it was due."""
    last_start: float = 0.0
    totals_before: dict[str, Any] = field(default_factory=dict)
    counts_before: dict[str, float] = field(default_factory=dict)
    """With `totals_before`, the counters to go back to if the round is redone."""

    def __post_init__(self) -> None:
        self.phase = Phase(self.phase)
