"""What the runtime measures about each operator."""

import time
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from flow.state.records import Record, stored_as

Activity = Literal["busy", "idle", "blocked"]
RECENT_SECONDS = 5


@dataclass
class Totals(Record):
    """Counted over a run, restarts included. `rows_out` is the main output's; `outputs` has them all."""

    rows_in: int = stored_as("rows_in", 0)
    rows_out: int = stored_as("rows_out", 0)
    bytes_in: int = stored_as("bytes_in", 0)
    bytes_out: int = stored_as("bytes_out", 0)
    errors: int = stored_as("errors", 0)
    outputs: dict[str, int] = stored_as("outputs", {})


@dataclass(frozen=True)
class Recent:
    """Shares of the time, and rows a second, over the last few seconds."""

    busy: float
    idle: float
    blocked: float
    rate_in: float
    rate_out: float


class Meter:
    def __init__(self, totals: Totals) -> None:
        self.totals = totals
        self.seconds: dict[Activity, float] = {"busy": 0.0, "idle": 0.0, "blocked": 0.0}
        self._open: Counter[Activity] = Counter()
        self._since = time.monotonic()
        self._samples: deque[tuple[float, dict[Activity, float], int, int]] = deque()

    @property
    def activity(self) -> Activity:
        """A live operator does several things at once, and being blocked is the one worth knowing."""
        return "blocked" if self._open["blocked"] else "busy" if self._open["busy"] else "idle"

    @contextmanager
    def during(self, activity: Activity) -> Iterator[None]:
        self._settle()
        self._open[activity] += 1
        try:
            yield
        finally:
            self._settle()
            self._open[activity] -= 1

    def sample(self) -> None:
        self._settle()
        self._samples.append((self._since, dict(self.seconds), self.totals.rows_in, self.totals.rows_out))
        while self._samples[0][0] < self._since - RECENT_SECONDS:
            self._samples.popleft()

    def recent(self) -> Recent:
        self._settle()
        if not self._samples or self._samples[0][0] == self._since:
            return Recent(0.0, 1.0, 0.0, 0.0, 0.0)
        then, seconds, rows_in, rows_out = self._samples[0]
        span = self._since - then
        return Recent(
            **{activity: (self.seconds[activity] - before) / span for activity, before in seconds.items()},
            rate_in=max(0, self.totals.rows_in - rows_in) / span,
            rate_out=max(0, self.totals.rows_out - rows_out) / span,
        )

    def _settle(self) -> None:
        now = time.monotonic()
        self.seconds[self.activity] += now - self._since
        self._since = now
