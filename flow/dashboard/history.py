"""What the charts draw: each of the last few minutes' seconds, and before them the whole run, ever more thinly."""

from collections import deque
from dataclasses import dataclass

from flow.runtime.monitoring.status import Status

POINTS = 300


@dataclass(frozen=True)
class Point:
    """It holds totals, so the rate between any two points is exact however many were dropped in between."""

    time: float
    rows: dict[str, int]
    """The rows that each operator has got through or, if it is a source, given."""
    memory: int
    disk: int

    @classmethod
    def of(cls, status: Status) -> "Point":
        fed = {channel["target"] for channel in status["channels"] if not channel["feedback"]}
        operators = status["operators"].items()
        rows = {name: operator["rows_done" if name in fed else "rows_out"] for name, operator in operators}
        memory = sum(size or 0 for size in status["memory"].values())
        return cls(status["time"], rows, memory, status["disk"]["used"])


class History:
    def __init__(self) -> None:
        self._recent: deque[Point] = deque(maxlen=POINTS)
        self._whole: list[Point] = []
        self._recorded = 0
        self._stride = 1

    def record(self, status: Status) -> None:
        if status["state"] == "starting" or status["ended"]:
            return
        self._recent.append(Point.of(status))
        if self._recorded % self._stride == 0:
            self._whole.append(self._recent[-1])
        self._recorded += 1
        if len(self._whole) > POINTS:
            self._whole, self._stride = self._whole[::2], self._stride * 2

    def points(self) -> list[Point]:
        return [*(point for point in self._whole if point.time < self._recent[0].time), *self._recent]
