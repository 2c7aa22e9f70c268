"""How long ago a round started, across restarts, sleep and changes of the clock."""

import time


class Stopwatch:
    def __init__(self, started: float) -> None:
        self._wall = started
        self._monotonic = time.monotonic() - max(0.0, time.time() - started)

    @property
    def elapsed(self) -> float:
        """The wall clock counts time asleep; the other is proof against a clock that is set back."""
        return max(time.time() - self._wall, time.monotonic() - self._monotonic)
