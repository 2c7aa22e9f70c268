"""The task that drives one operator through its rounds."""

import time
from copy import deepcopy
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING

import polars as pl

from flow.errors import Withheld
from flow.operator import Context, Round
from flow.runtime.actors.control import Control
from flow.runtime.actors.held import HeldRows
from flow.runtime.actors.position import Phase, Position, runtime_owner
from flow.runtime.actors.stopwatch import Stopwatch
from flow.runtime.actors.turns import Caller
from flow.runtime.channels.channel import Channel
from flow.runtime.channels.inbox import Inbox, LoopQueue
from flow.runtime.channels.meter import Meter, Totals
from flow.runtime.channels.ports import Ports
from flow.runtime.versions import bring_up_to_date
from flow.runtime.workers.interface import Workers
from flow.runtime.workers.mapping import map_each_from_thread, map_from_thread
from flow.spec.graph import Node
from flow.state.spool import Spool, concatenate
from flow.state.store import Store

if TYPE_CHECKING:
    from flow.runtime.actors.section import Section


class Actor(Caller):
    """It goes through the phases of each round, and waits only for input, or for room downstream."""

    section: "Section"

    def __init__(self, node: Node, store: Store, control: Control, workers: Workers, capacity: int) -> None:
        self.state = store.state(runtime_owner(node.name))
        super().__init__(node, control, Meter(Totals(**self.state.get("totals", {}))))
        self.operator.counts.update(self.state.get("counts", {}))
        self.workers = workers
        self.position = Position(**self.state.get("position", {}))
        self.inbox = Inbox(capacity, self.state)
        self.loop = LoopQueue(self.state)
        self.inputs: list[Channel] = []
        self.keeps = False
        """Whether its rounds must be kept, to be replayed when another operator repeats."""
        self._own_state = store.state(node.name)
        self._ports = Ports(node, self.inputs, self.inbox)
        self._answered = HeldRows(self._own_state, "~answer", node.plan.outputs)
        self._kept = HeldRows(self.state, "kept", node.plan.outputs)
        self._since_start = Stopwatch(self.position.last_start)
        self._awaits_input = False

    async def restore(self, edited: frozenset[str]) -> None:
        if "input" in edited:  # what was fed back for the next round may have other columns, or no port at all
            self.loop.clear()
        if edited and not self.operator.adapts_to_edits and self._is(Phase.COMMITTED):  # its round has been wiped
            self.position.phase = Phase.RESTING
        self.operator.context = Context(
            state=self._own_state,
            inputs=self.node.schemas,
            wanted=self.node.wanted,
            edited=edited,
            count_workers=lambda: self.workers.count,
            map=partial(map_from_thread, self.workers),
            map_each=partial(map_each_from_thread, self.workers),
            emit=self._emit,
        )
        self._tell_round()
        with self.blamed():
            await self.call(bring_up_to_date, self.operator, self.state)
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
            self.position.last_start = time.time()
            self._since_start = Stopwatch(self.position.last_start)

    def redo_round(self) -> None:
        if self.position.phase in (Phase.RESTING, Phase.COMMITTED):  # it has just been added
            self.begin_round(due=True)
        self.position.phase = Phase.NEW
        self.meter.totals = Totals(**deepcopy(self.position.totals_before))
        if not self.operator.adapts_to_edits:  # a crawl does not make its requests again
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
        return None if interval is None else max(0.0, interval - self._since_start.elapsed)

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

    @property
    def is_done(self) -> bool:
        return self._is(Phase.DONE)

    @property
    def is_quiet(self) -> bool:
        """It has no work outstanding. When this holds for a whole section, its loops have run dry."""
        return self.is_done or (self._awaits_input and not self._has_input())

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
        self._answered.clear()
        self._kept.clear()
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
        return bool(self.inbox or self.loop or self._ports.next_to_end(self.position.ended))

    def _input_is_over(self) -> bool:
        return self._ports.are_marked and (self._ports.loop is None or self.section.is_quiet)

    async def _take_next(self) -> None:
        if port := self._ports.next_to_end(self.position.ended):
            await self._end_input(port)
        elif self.inbox:
            await self._take(*self.inbox.pop())
        elif self._ports.loop:
            await self._take(self._ports.loop, [self.loop.pop()])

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
                self._send_emitted()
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
        held = self._kept if position.replaying else self._answered
        for output in self.node.plan.outputs:
            while position.sent.setdefault(output, 0) < len(held[output]):
                async with self.turn():
                    await self.call(self._send_slice, output, held[output])
        async with self.turn():
            self._answered.clear()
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
            self._answered[output].append(batch)
            return
        self._emitted.append((output, batch))
        if self.position.keeping and output != "errors":
            self._kept[output].append(batch)

    def _save_operator(self) -> None:
        self.operator.save()
        self._own_state.save()
        self.state.put("counts", dict(self.operator.counts))

    def _may_move(self) -> bool:
        control = self.control
        is_held = control.stopping or (control.held and not control.finishing)
        return super()._may_move() and not (is_held and self._is_source() and self._is(Phase.OPEN))

    def _is_source(self) -> bool:
        return all(edge.feedback for edge in self.node.edges)

    def _is(self, phase: Phase) -> bool:
        return self.position.phase is phase

    def _tell_round(self) -> None:
        record = self.section.record
        offline = self.control.offline or not self.position.due
        self.operator.round = Round(record.number, record.started, offline, self.control.accepting)
