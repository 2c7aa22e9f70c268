"""How an operator is called: a turn at a time, in a thread, and only while the flow may move."""

import math
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from typing import TypeVar, TypeVarTuple

import polars as pl
import trio

from flow.errors import OperatorFailed, first_cause
from flow.operator import Operator
from flow.runtime.actors.control import Control
from flow.runtime.channels.meter import Meter
from flow.runtime.channels.outlet import Outlet
from flow.spec.graph import Node

T = TypeVar("T")
Args = TypeVarTuple("Args")


class Caller:
    """The part of an actor that knows nothing of rounds. Between turns, all it has done can be checkpointed."""

    def __init__(self, node: Node, control: Control, meter: Meter) -> None:
        self.node = node
        self.name = node.name
        self.operator = node.operator
        self.control = control
        self.meter = meter
        self.outlet = Outlet(node, meter)
        self.lock = trio.Lock()
        """Held for each turn, and by a checkpoint."""
        self.is_in_turn = False
        self.turns = 0
        self.last_turn = time.monotonic()
        self._queue = trio.Lock()
        self._emitted: list[tuple[str, pl.DataFrame]] = []
        self._threads = trio.CapacityLimiter(math.inf)  # trio's shared limit would let slow operators starve the rest

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Wait until the flow may move and there is room downstream, then hold the operator."""
        async with self._queue:
            while not (self._may_move() and self.outlet.has_room):
                if self._may_move():
                    with self.meter.during("blocked"):
                        await self.control.until(lambda: self.outlet.has_room or self.control.paused)
                await self.control.until(self._may_move)
            await self.lock.acquire()
        self.is_in_turn = True
        try:
            with self.blamed():
                yield
        finally:
            self.is_in_turn = False
            self.turns += 1
            self.last_turn = time.monotonic()
            self.lock.release()
            self.control.notify()

    async def call(self, function: Callable[[*Args], T], *args: *Args) -> T:
        """Run one of the operator's methods in a thread, and send on what it emitted. The lock must be held."""
        result = await self._in_thread(function, *args)
        self._send_emitted()
        return result

    async def ask(self, function: Callable[[*Args], T], *args: *Args) -> T:
        """Look at the operator between two of its calls. A failure is the asker's, not the flow's."""
        async with self.lock:
            return await trio.to_thread.run_sync(function, *args)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Turn an exception into this operator's failure."""
        try:
            yield
        except Exception as error:
            cause = first_cause(error)
            failure = cause if isinstance(cause, OperatorFailed) else OperatorFailed(self.name, cause)
            self.control.failure = self.control.failure or failure
            raise failure from failure.__cause__ or cause

    def _may_move(self) -> bool:
        return not (self.control.frozen or self.control.paused)

    def _send_emitted(self) -> None:
        emitted, self._emitted = self._emitted, []
        for output, batch in emitted:
            self.outlet.send(output, batch)

    async def _in_thread(self, function: Callable[[*Args], T], *args: *Args) -> T:
        # Only the flow's end cancels an actor, and a thread left running then can no longer reach the state.
        with self.meter.during("busy"):
            return await trio.to_thread.run_sync(
                partial(_guarded, function, *args), abandon_on_cancel=True, limiter=self._threads
            )

    def _overrides(self, method: str) -> bool:
        """Calls that would do nothing are skipped: each costs a hop to a thread."""
        return getattr(type(self.operator), method) is not getattr(Operator, method)


def _guarded(function: Callable[[*Args], T], *args: *Args) -> T:
    try:
        return function(*args)
    except (SystemExit, pl.exceptions.PanicException) as error:  # these would pass for the whole program's end
        raise RuntimeError(repr(error)) from error
