"""The actor for an operator that cuts its input into rounds of its own."""

import math
import time

import trio

from flow.plan import Cut
from flow.runtime.actors.actor import Actor


class CuttingActor(Actor):
    """It is the source of its section. The rounds upstream mean nothing to it, only their rows and their end."""

    def due_in(self) -> float | None:
        if self.inbox or not self.position.rounds:
            return 0.0
        return None if self._input_is_over() else math.inf

    async def _await_input(self) -> None:
        while not (self._has_input() or self._input_is_over() or self._is_full()):
            with trio.move_on_after(min(self._seconds_left(), 1.0)):
                await self.control.until(lambda: self.inbox or self._input_is_over())

    def _has_input(self) -> bool:
        return bool(self.inbox) and not self._is_full()

    def _input_is_over(self) -> bool:
        return all(source.record.finished for source in self.sources.values())

    async def _take_next(self) -> None:
        if not self.position.taken:
            self.position.last_start = time.time()
        await self._take(*self.inbox.pop(self._cut.rows and self._cut.rows - self.position.taken))

    def _is_full(self) -> bool:
        return self.position.taken >= (self._cut.rows or math.inf) or self._seconds_left() <= 0

    def _seconds_left(self) -> float:
        """A round's time counts from its first row, so that none is empty."""
        if self._cut.every is None or not self.position.taken:
            return math.inf
        return max(0.0, self.position.last_start + self._cut.every - time.time())

    @property
    def _cut(self) -> Cut:
        assert self.node.plan.cut
        return self.node.plan.cut
