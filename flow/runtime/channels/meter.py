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


class Rate:
    """How fast a count rises. It is timed from one rise to another, so that rare, large steps give a steady figure."""

    def __init__(self) -> None:
        self._marks: deque[tuple[float, int]] = deque()

    def sample(self, now: float, count: int, is_working: bool) -> None:
        """While there is no work, time passes without a rise being on its way."""
        if not (self._marks and is_working and count == self._marks[-1][1]):
            self._marks.append((now, count))
        while len(self._marks) > 2 and self._marks[1][0] <= now - RECENT_SECONDS:
            self._marks.popleft()

    def at(self, now: float) -> float:
        if len(self._marks) < 2 or self._marks[0][0] == self._marks[-1][0]:
            return 0.0
        (start, before), (end, count) = self._marks[0], self._marks[-1]
        step = (end - start) / (len(self._marks) - 1)
        if now - end > max(RECENT_SECONDS, 3 * step):
            return 0.0
        return max(0, count - before) / (max(end, now - step) - start)


class Meter:
    def __init__(self, totals: Totals) -> None:
        self.totals = totals
        self.seconds: dict[Activity, float] = {"busy": 0.0, "idle": 0.0, "blocked": 0.0}
        self._open: Counter[Activity] = Counter()
        self._since = time.monotonic()
        self._samples: deque[tuple[float, dict[Activity, float]]] = deque()
        self._rate_in, self._rate_out = Rate(), Rate()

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

    def sample(self, rows_done: int, is_working: bool) -> None:
        self._settle()
        self._rate_in.sample(self._since, rows_done, is_working)
        self._rate_out.sample(self._since, self.totals.rows_out, is_working)
        self._samples.append((self._since, dict(self.seconds)))
        while self._samples[0][0] < self._since - RECENT_SECONDS:
            self._samples.popleft()

    def recent(self) -> Recent:
        self._settle()
        if not self._samples or self._samples[0][0] == self._since:
            return Recent(0.0, 1.0, 0.0, 0.0, 0.0)
        then, seconds = self._samples[0]
        span = self._since - then
        return Recent(
            **{activity: (self.seconds[activity] - before) / span for activity, before in seconds.items()},
            rate_in=self._rate_in.at(self._since),
            rate_out=self._rate_out.at(self._since),
        )

    def _settle(self) -> None:
        now = time.monotonic()
        self.seconds[self.activity] += now - self._since
        self._since = now
