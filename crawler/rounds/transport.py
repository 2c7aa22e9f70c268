"""The crawl's one asynchronous part: it carries leases to the workers and back, between the runner's steps."""

from collections.abc import Callable
from contextlib import suppress

import trio

import flow
from crawler import clock
from crawler.fetching.lease import CrawlSettings
from crawler.rounds.runner import NextMove
from crawler.scheduling.leasing import OpenLease

_GATHERING = 0.05
"""While leases are out, steps are this far apart at least, so that each settles many pages at once."""
_LONGEST_NAP = 5.0


class Transport:
    def __init__(self, live: flow.Live, settings: CrawlSettings) -> None:
        self._live = live
        self._settings = settings
        self._returned: list[OpenLease] = []
        self._out = 0
        self._nap = trio.CancelScope()
        self._gathering = trio.CancelScope()

    async def run(self, step: Callable[[list[OpenLease], bool], NextMove]) -> None:
        async with trio.open_nursery() as nursery:
            # The leases are taken when the step begins, which a full channel or a pause can put off for long.
            while not (move := await self._live.step(self._take_step, step)).is_over:
                self._out += len(move.leases)
                for lease in move.leases:
                    nursery.start_soon(self._carry, lease)
                if move.wake_at:
                    await self._wait(move.wake_at)
            nursery.cancel_scope.cancel()

    def _take_step(self, step: Callable[[list[OpenLease], bool], NextMove]) -> NextMove:
        """Runs in the operator's thread, while `_carry` may append."""
        returned = self._returned[:]
        del self._returned[: len(returned)]
        return step(returned, self._live.finishing)

    async def _wait(self, wake_at: float) -> None:
        gathered = trio.current_time() + _GATHERING
        if not self._returned and not self._live.finishing:
            with trio.CancelScope() as self._nap:
                await self._live.rest(min(wake_at - clock.now(), _LONGEST_NAP))
        if self._out > len(self._returned):
            with trio.CancelScope() as self._gathering:
                await trio.sleep_until(gathered)

    async def _carry(self, lease: OpenLease) -> None:
        from crawler.fetching.visits import visit

        # After this long the worker counts as hung. A robots.txt can take six requests, and one URL eight.
        patience = 8 * (self._settings.fetching.timeout + lease.lease.gap) + 120
        with suppress(flow.WorkerLost):
            lease.report = await self._live.run(
                visit, self._settings, lease.lease, affinity=lease.host.name, timeout=patience
            )
        lease.returned = clock.now()
        self._returned.append(lease)
        self._out -= 1
        self._nap.cancel()
        if self._out <= len(self._returned):
            self._gathering.cancel()
