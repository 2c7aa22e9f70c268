"""The task that has an operator hand its committed rounds to the outside world, while the flow goes on."""

from collections.abc import Awaitable, Callable

import trio

from flow.errors import Undelivered
from flow.operator import Operator
from flow.runtime.actors.control import Control
from flow.runtime.actors.turns import Turns

Checkpoint = Callable[[Callable[[], Awaitable[None]]], Awaitable[None]]
"""Holds every operator, calls its argument, and commits."""

FIRST_WAIT = 0.5
LONGEST_WAIT = 30.0
LAST_ATTEMPTS = 6
"""How many a run makes once it has no more rounds to do."""
LONGEST_LAST_WAIT = 300.0
"""A run with no more rounds to do gives up rather than obey a receiver that asks for more seconds than this."""


class Deliveries:
    def __init__(self, operator: Operator, turns: Turns, control: Control) -> None:
        self.is_under_way = False
        self._has_given_up = False
        self._operator = operator
        self._turns = turns
        self._control = control
        self._rounds_are_over = False
        self._failures = 0

    @property
    def failure(self) -> str | None:
        """Why something is still owed, if an attempt has failed."""
        trouble = self._operator.troubles.get("delivery")
        return trouble and f'"{self._operator.name}": {trouble}'

    async def run(self, checkpoint: Checkpoint) -> None:
        operator, control = self._operator, self._control
        while not self._has_given_up:
            await control.until(lambda: operator.owes_delivery and not (control.paused or control.stopping))
            self.is_under_way = True
            if not (failure := await self._attempt()):
                if operator.troubles.pop("delivery", None):
                    operator.log.info("deliveries go through again")
                self._failures = 0
                # At once, so that a kill repeats one delivery at most.
                await checkpoint(self._commit)
            self.is_under_way = False
            control.notify()
            if failure:
                await self._back_off(failure)

    async def settle(self) -> None:
        """No more rounds will come. Returns when all is delivered, or the last attempts have failed."""
        self._rounds_are_over, self._failures = True, 0
        self._control.notify()
        await self._control.until(lambda: self._has_given_up or not (self._operator.owes_delivery or self.is_under_way))

    async def _attempt(self) -> Undelivered | None:
        with self._turns.blamed():
            try:
                await self._turns.beside_turns(self._operator.attempt_delivery)
            except Undelivered as failure:
                return failure
        return None

    async def _commit(self) -> None:
        with self._turns.blamed():
            await self._turns.in_thread(self._operator.commit_delivery)

    async def _back_off(self, failure: Undelivered) -> None:
        operator, were_over = self._operator, self._rounds_are_over
        wait = max(failure.retry_after, min(FIRST_WAIT * 2 ** min(self._failures, 20), LONGEST_WAIT))
        self._failures += 1
        is_news = operator.troubles.get("delivery") != str(failure)
        operator.troubles["delivery"] = str(failure)
        self._turns.count += 1  # so that the next checkpoint saves the trouble
        if is_news:
            operator.log.warning("%s", failure)
        began = trio.current_time()
        with trio.move_on_after(wait):
            await self._control.until(lambda: self._rounds_are_over)
        if self._rounds_are_over and (
            wait > LONGEST_LAST_WAIT or (were_over and (failure.lasting or self._failures >= LAST_ATTEMPTS))
        ):
            self._has_given_up = True
            self._control.notify()
        else:
            await trio.sleep_until(began + (wait if were_over else failure.retry_after))
