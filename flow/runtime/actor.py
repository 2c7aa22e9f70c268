"""The task that drives one operator through its rounds."""

import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from copy import deepcopy
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar, TypeVarTuple

import polars as pl
import trio

from flow.errors import OperatorFailed, Withheld
from flow.operator import Context, Operator, Round
from flow.runtime.channel import Channel
from flow.runtime.control import Control
from flow.runtime.inbox import Inbox, LoopQueue
from flow.runtime.meter import Meter, Totals
from flow.runtime.outlet import Outlet
from flow.runtime.position import Phase, Position
from flow.runtime.workers import Workers, map_from_thread
from flow.spec.graph import Node
from flow.state.spool import Spool, concatenate
from flow.state.store import Store

if TYPE_CHECKING:
    from flow.runtime.section import Section

T = TypeVar("T")
Args = TypeVarTuple("Args")


def runtime_owner(name: str) -> str:
    """The owner, in the store, of what the runtime keeps about an operator."""
    return f"{name}~runtime"


class Actor:
    """It waits only for input, or for room downstream. Between turns, all it has done can be checkpointed."""

    section: "Section"

    def __init__(self, node: Node, store: Store, control: Control, workers: Workers, capacity: int) -> None:
        self.node = node
        self.name = node.name
        self.operator = node.operator
        self.control = control
        self.workers = workers
        self.state = store.state(runtime_owner(node.name))
        self.position = Position(**self.state.get("position", {}))
        self.meter = Meter(Totals(**self.state.get("totals", {})))
        self.inbox = Inbox(capacity, self.state)
        self.loop = LoopQueue(self.state)
        self.outlet = Outlet(node, self.meter)
        self.inputs: list[Channel] = []
        self.keeps = False
        """Whether its rounds must be kept, to be replayed when another operator repeats."""
        self.lock = trio.Lock()
        """Held for each turn, and by a checkpoint."""
        self.is_in_turn = False
        self.turns = 0
        self.last_turn = time.monotonic()
        self._own_state = store.state(node.name)
        self._queue = trio.Lock()
        self._emitted: list[tuple[str, pl.DataFrame]] = []
        self._awaits_input = False
        self._loop_port = next((edge.port for edge in node.edges if edge.feedback), None)
        self._started_at = time.monotonic() - max(0.0, time.time() - self.position.last_start)
        self.operator.counts.update(self.state.get("counts", {}))

    async def restore(self, edited: frozenset[str]) -> None:
        if "input" in edited:  # what was fed back for the next round may have other columns, or no port at all
            self.loop.clear()
        self.operator.context = Context(
            state=self._own_state,
            inputs=self.node.schemas,
            wanted=self.node.wanted,
            edited=edited,
            count_workers=lambda: self.workers.count,
            map=partial(map_from_thread, self.workers),
            emit=self._emit,
        )
        self._tell_round()
        with self.blamed():
            await self.call(self.operator.restore)

    def save(self) -> None:
        """Called in a checkpoint's thread, with the lock held."""
        if self.position.phase is not Phase.ANSWERING:
            with self.blamed():
                self._save_operator()
        self.inbox.save()
        self.loop.save()
        self.state.put("position", asdict(self.position))
        self.state.put("totals", asdict(self.meter.totals))
        self.state.save()

    def begin_run(self) -> None:
        self.position = Position()
        self.meter.totals = Totals()
        levels = {counter.name for counter in self.operator.counters if counter.kind == "level"}
        for key in [key for key in self.operator.counts if key.partition(".")[0] not in levels]:
            del self.operator.counts[key]

    def begin_round(self, due: bool) -> None:
        totals, counts = asdict(self.meter.totals), dict(self.operator.counts)
        self.position = replace(self.position, phase=Phase.NEW, due=due, totals_before=totals, counts_before=counts)
        if due:
            self.position.rounds += 1
            self.position.last_start, self._started_at = time.time(), time.monotonic()

    def redo_round(self) -> None:
        if self.position.phase in (Phase.RESTING, Phase.COMMITTED):  # it has just been added
            self.begin_round(due=True)
        self.position.phase = Phase.NEW
        self.meter.totals = Totals(**deepcopy(self.position.totals_before))
        if not self.operator.precious:  # a crawl does not make its requests again
            self.operator.counts.clear()
            self.operator.counts.update(self.position.counts_before)
        self.inbox.clear()
        self.loop.clear()

    def due_in(self) -> float | None:
        """Seconds until this operator wants another round, or None if it never will."""
        if not self.position.rounds:
            return 0.0
        if self.control.finishing or self.control.offline:
            return None
        with self.blamed():
            interval = self.operator.next_round_after(self.position.rounds)
        # The wall clock counts time asleep; the other is proof against a clock that is set back.
        elapsed = max(time.time() - self.position.last_start, time.monotonic() - self._started_at)
        return None if interval is None else max(0.0, interval - elapsed)

    async def run_round(self) -> None:
        """Go on from the saved phase until the round is done."""
        self._tell_round()
        with self.blamed():
            if self._is(Phase.NEW):
                await self._start()
            if self._is(Phase.OPEN):
                await self._consume()
                await self._end()
            if self._is(Phase.CLOSING):
                await self._work()
                await self._close()
            if self._is(Phase.ANSWERING):
                await self._answer()
            if self._is(Phase.SENDING):
                await self._send()

    async def commit_round(self) -> None:
        """Called within the checkpoint that closes the round."""
        commits = not self.position.replaying and not self.section.record.withheld
        if commits and self._overrides("commit_round"):
            with self.blamed():
                await self.call(self.operator.commit_round)
        self.position.phase = Phase.COMMITTED if commits and self._overrides("after_round") else Phase.RESTING

    async def after_round(self) -> None:
        if self._is(Phase.COMMITTED):
            with self.blamed():
                await self._in_thread(self.operator.after_round)
            async with self.lock:
                self.position.phase = Phase.RESTING
                self.turns += 1

    async def ask(self, function: Callable[[*Args], T], *args: *Args) -> T:
        """Look at the operator between two of its calls. A failure is the asker's, not the flow's."""
        async with self.lock:
            return await trio.to_thread.run_sync(function, *args)

    @property
    def is_quiet(self) -> bool:
        """It has no work outstanding. When this holds for a whole section, its loops have run dry."""
        return self._is(Phase.DONE) or (self._awaits_input and not self._has_input())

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
        emitted, self._emitted = self._emitted, []
        for output, batch in emitted:
            self.outlet.send(output, batch)
        return result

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

    async def _start(self) -> None:
        async with self.turn():
            position = self.position
            position.ended, position.sent, position.taken = [], {}, 0
            position.replaying = position.kept and not position.due
            position.keeping = self.keeps and not position.replaying
            if not position.replaying:
                position.kept = False
                await self.call(self._start_operator)
            position.phase = Phase.SENDING if position.replaying else Phase.OPEN

    def _start_operator(self) -> None:
        for output in self.node.plan.outputs:
            self._answer_spool(output).clear()
            self._kept_spool(output).clear()
        self.operator.start_round()

    async def _consume(self) -> None:
        while True:
            await self._work()
            self._awaits_input = True
            if self.section.has_loops:
                self.control.notify()
            await self._await_input()
            self._awaits_input = False
            if not self._has_input():
                return
            async with self.turn():
                await self._take_next()

    async def _await_input(self) -> None:
        await self.control.until(lambda: self._has_input() or self._input_is_over())

    def _has_input(self) -> bool:
        return bool(self.inbox or self.loop or self._ended_port())

    def _input_is_over(self) -> bool:
        is_marked = all(channel.edge.feedback or channel.source._is(Phase.DONE) for channel in self.inputs)
        return is_marked and (self._loop_port is None or self.section.is_quiet)

    def _ended_port(self) -> str | None:
        """A port whose every input has marked the round, and for which end_input is owed."""
        for port in self.node.schemas:
            if port != self._loop_port and port not in self.position.ended and not self.inbox.holds(port):
                sources = (channel.source for channel in self.inputs if channel.edge.port == port)
                if all(source._is(Phase.DONE) for source in sources):
                    return port
        return None

    async def _take_next(self) -> None:
        if port := self._ended_port():
            await self._end_input(port)
        elif self.inbox:
            await self._take(*self.inbox.pop())
        elif self._loop_port:
            await self._take(self._loop_port, [self.loop.pop()])

    async def _take(self, port: str, batches: list[pl.DataFrame]) -> None:
        self.control.notify()  # the inbox has more room
        rows = sum(map(self.node.plan.inputs[port].count, batches))
        await self.call(lambda: self.operator.take(port, concatenate(batches)))
        self.position.taken += sum(batch.height for batch in batches)
        self.meter.totals.rows_in += rows
        self.meter.totals.bytes_in += sum(int(batch.estimated_size()) for batch in batches)

    async def _end_input(self, port: str) -> None:
        if self._overrides("end_input"):
            await self.call(self.operator.end_input, port)
        self.position.ended.append(port)

    async def _work(self) -> None:
        more = self._overrides("work")
        while more:
            async with self.turn():
                more = await self.call(self.operator.work)

    async def _end(self) -> None:
        async with self.turn():
            for port in self.node.schemas.keys() - set(self.position.ended):
                await self._end_input(port)
            try:
                if not self.section.record.withheld:
                    await self.call(self.operator.end_round)
            except Withheld as reason:
                self.section.record.withheld = f"{self.name}: {reason}"
                await self.call(lambda: None)  # sends what it emitted before it raised
            self.position.phase = Phase.DONE if self.section.record.withheld else Phase.CLOSING

    async def _close(self) -> None:
        async with self.turn():
            if answers := self._overrides("answer"):
                await self.call(self._save_operator)
            self.position.phase = Phase.ANSWERING if answers else Phase.SENDING

    async def _answer(self) -> None:
        await self._in_thread(self.operator.answer)
        async with self.turn():
            self.position.phase = Phase.SENDING

    async def _send(self) -> None:
        position = self.position
        for output in self.node.plan.outputs:
            spool = self._kept_spool(output) if position.replaying else self._answer_spool(output)
            while position.sent.setdefault(output, 0) < len(spool):
                async with self.turn():
                    await self.call(self._send_slice, output, spool)
        async with self.turn():
            for output in self.node.plan.outputs:
                self._answer_spool(output).clear()
            position.kept |= position.keeping
            position.phase = Phase.DONE

    def _send_slice(self, output: str, spool: Spool) -> None:
        batch = spool.batch_at(self.position.sent[output])
        self.position.sent[output] += batch.height
        self._emit(output, batch)

    def _emit(self, output: str, batch: pl.DataFrame) -> None:
        """Called in the operator's thread."""
        if batch.is_empty():
            return
        if self._is(Phase.ANSWERING) and output in self.node.plan.outputs:
            self._answer_spool(output).append(batch)
            return
        self._emitted.append((output, batch))
        if self.position.keeping and output != "errors":
            self._kept_spool(output).append(batch)

    def _answer_spool(self, output: str) -> Spool:
        return self._own_state.spool(f"~answer:{output}")

    def _kept_spool(self, output: str) -> Spool:
        return self.state.spool(f"kept:{output}")

    def _save_operator(self) -> None:
        self.operator.save()
        self._own_state.save()
        self.state.put("counts", dict(self.operator.counts))

    async def _in_thread(self, function: Callable[[*Args], T], *args: *Args) -> T:
        # Only the flow's end cancels an actor, and a thread left running then can no longer reach the state.
        with self.meter.during("busy"):
            return await trio.to_thread.run_sync(
                partial(_guarded, function, *args), abandon_on_cancel=True, limiter=self.section.threads
            )

    def _may_move(self) -> bool:
        control = self.control
        is_held = control.stopping or (control.held and not control.finishing)
        return not (control.frozen or control.paused or (is_held and self._is_source() and self._is(Phase.OPEN)))

    def _is_source(self) -> bool:
        return all(edge.feedback for edge in self.node.edges)

    def _is(self, phase: Phase) -> bool:
        return self.position.phase is phase

    def _overrides(self, method: str) -> bool:
        """Calls that would do nothing are skipped: each costs a hop to a thread."""
        return getattr(type(self.operator), method) is not getattr(Operator, method)

    def _tell_round(self) -> None:
        record = self.section.record
        self.operator.round = Round(record.number, record.started, self.control.offline or not self.position.due)


def _guarded(function: Callable[[*Args], T], *args: *Args) -> T:
    try:
        return function(*args)
    except (SystemExit, pl.exceptions.PanicException) as error:  # these would pass for the whole program's end
        raise RuntimeError(repr(error)) from error


def first_cause(error: BaseException) -> BaseException:
    """The first exception in a group, however deeply nurseries have nested it."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error
