"""The crawl's one asynchronous part: it carries leases to the workers and back, between the engine's steps."""

from collections.abc import Callable
from contextlib import suppress

import trio

import flow
from crawler.rounds.engine import Orders
from crawler.scheduling.host import now
from crawler.scheduling.ticket import Ticket

_GATHERING = 0.05
"""While leases are out, steps are this far apart at least, so that each settles many pages at once."""
_LONGEST_NAP = 5.0


async def drive(live: flow.Live, step: Callable[[list[Ticket], bool], Orders]) -> None:
    await _Driver(live).run(step)


class _Driver:
    def __init__(self, live: flow.Live) -> None:
        self._live = live
        self._returned: list[Ticket] = []
        self._out = 0
        self._nap = trio.CancelScope()
        self._gathering = trio.CancelScope()

    async def run(self, step: Callable[[list[Ticket], bool], Orders]) -> None:
        async with trio.open_nursery() as nursery:
            # The tickets are taken when the step begins, which a full channel or a pause can put off for long.
            while not (orders := await self._live.step(self._take_step, step)).is_over:
                self._out += len(orders.tickets)
                for ticket in orders.tickets:
                    nursery.start_soon(self._carry, ticket)
                if orders.wake_at:
                    await self._wait(orders.wake_at)
            nursery.cancel_scope.cancel()

    def _take_step(self, step: Callable[[list[Ticket], bool], Orders]) -> Orders:
        """Runs in the operator's thread, while `_carry` may append."""
        returned = self._returned[:]
        del self._returned[: len(returned)]
        return step(returned, self._live.finishing)

    async def _wait(self, wake_at: float) -> None:
        gathered = trio.current_time() + _GATHERING
        if not self._returned and not self._live.finishing:
            with trio.CancelScope() as self._nap:
                await self._live.rest(min(wake_at - now(), _LONGEST_NAP))
        if self._out > len(self._returned):
            with trio.CancelScope() as self._gathering:
                await trio.sleep_until(gathered)

    async def _carry(self, ticket: Ticket) -> None:
        from crawler.fetching.fetch import fetch

        with suppress(flow.WorkerLost):
            ticket.report = await self._live.run(
                fetch, ticket.lease, affinity=ticket.host.name, timeout=ticket.patience
            )
        ticket.returned = now()
        self._returned.append(ticket)
        self._out -= 1
        self._nap.cancel()
        if self._out <= len(self._returned):
            self._gathering.cancel()
