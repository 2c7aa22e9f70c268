"""Rounds that are spooled, committed, and then handed to a sink."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

import flow
from operators.files.columns import with_columns
from operators.files.locations import url_in
from operators.files.outputs.output import Output
from operators.files.sinks.sqlite import SqliteSink
from operators.files.writing.committed import CommittedRound


class SinkOutput(Output):
    @property
    def _sink(self) -> flow.Sink:
        assert self.target.sink
        return self.target.sink

    def plan(self, plan: flow.Plan) -> None:
        self.accumulates = self.options.keep == "all" or self._sink.accumulates
        self._sink.plan(plan, flow.Shape(self.selection.schema, open=self.selection.is_open))
        if self.target.url and not self._sink.accumulates:
            self._refuse_second_writer(plan)

    def add(self, round: CommittedRound, rows: pl.DataFrame) -> None:
        self.state.spool(round.spool).append(rows)

    def drop_repeat(self, round: CommittedRound) -> bool:
        if adds := bool(round.previous):
            self.state.spool(round.spool).clear()
        return adds

    def deliver(self, round: CommittedRound) -> None:
        if round.spool and not round.is_sent:
            self._sink.deliver(self._delivery(round))
            round.is_sent = True

    def stop(self, round: CommittedRound) -> None:
        if round.is_first and round.spool and isinstance(self._sink, SqliteSink):
            unfinished = replace(round, signed=replace(round.signature, delivery="").dumps(), key=[])
            with suppress(flow.FlowError):  # the round's own delivery will tell
                self._sink.deliver(self._delivery(unfinished))

    def _delivery(self, round: CommittedRound) -> flow.Delivery:
        spool, target = self.state.spool(round.spool), self.target
        schema = spool.scan().collect_schema() if spool else self.selection.schema
        url = round.fill_in(target.url.text) if target.url else str(target.path(target.file(round)))
        return flow.Delivery(
            url,
            _Batches(spool, schema),
            schema,
            len(spool),
            round.signature,
            round.previous,
            round.key,
            round.progress,
            partial(self._note_progress, round),
        )

    def _note_progress(self, round: CommittedRound, progress: int) -> None:
        if self.is_closed:  # a program that has stopped its flow expects no more requests from it
            raise flow.Undelivered("the flow has stopped")
        round.progress = progress

    def _refuse_second_writer(self, plan: flow.Plan) -> None:
        for name, options in plan.declared.items():
            if name == plan.name:
                return
            is_same_url = options.get("type") == "write" and url_in(options.get("path")) == self.target.url
            if is_same_url and (self.target.format or options.get("table") == self.options.table):
                what = self.target.template if self.target.format else f'the table "{self.options.table}"'
                raise flow.FlowError(f'{what} is also written by "{name}"; choose another')


@dataclass(frozen=True)
class _Batches:
    """Rows whose columns were not known in advance may differ from batch to batch."""

    spool: flow.Spool
    schema: pl.Schema

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for batch in self.spool:
            if batch.schema == self.schema:
                yield batch
            else:
                yield pl.DataFrame([c.cast(self.schema[c.name]) for c in with_columns(batch, self.schema.names())])
