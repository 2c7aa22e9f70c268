import os
import uuid
from dataclasses import replace

import polars as pl

import flow
from flow import explain
from operators.files.keys import repeated_key
from operators.files.outputs.file_output import FileOutput
from operators.files.outputs.output import Output, plan_target
from operators.files.outputs.sink_output import SinkOutput
from operators.files.ownership import folder_digest
from operators.files.writing.command import Command
from operators.files.writing.committed import CommittedRound, DeliveryQueue, RowTally
from operators.files.writing.migrations import sign_last_round
from operators.files.writing.options import WriteOptions
from operators.files.writing.selection import plan_selection


class Write(flow.Operator):
    """Writes each round to a file, to standard output, to SQLite or PostgreSQL, to S3 or to a webhook.

    Files are CSV, TSV, JSON Lines, Parquet or WARC, or one for each row's `body`. A later round replaces the last, or
    with `keep = "all"` is added to it. After a kill and a resume, each row is there once. A round that a database, a
    server or `command` does not take waits on disk, and is offered again.
    """

    Options = WriteOptions
    options: WriteOptions
    adapts_to_edits = True
    state_version = 2
    counters = (
        flow.Counter("delivered", "Rows delivered", in_history=True),
        flow.Counter("waiting_rounds", "Rounds that wait to be delivered", kind="level"),
        flow.Counter("waiting_rows", "Rows that wait to be delivered", kind="level"),
        flow.Counter("failed_attempts", "Attempts at a delivery that failed"),
    )
    tables = (flow.Table("rows", "Written"),)

    def plan(self, plan: flow.Plan) -> None:
        self._flow, self._folder = plan.flow, folder_digest(plan.folder)
        self._command: Command | None = None
        self._queue: DeliveryQueue | None = None
        try:
            self._target = plan_target(plan, self.options, self.log)
            self._selection = plan_selection(plan, self.options, self._target.format)
            kind = SinkOutput if self._target.sink else FileOutput
            self._output: Output = kind(self, self.options, self._target, self._selection)
            self._output.plan(plan)
        except (flow.FlowError, OSError) as error:
            plan.refuse(explain(error), "path")
        try:
            if self.options.command:
                self._command = Command(self.options.command, plan.folder, self.options.command_timeout)
        except flow.FlowError as error:
            plan.problem(str(error), "command")

    def migrate(self, version: int) -> None:
        sign_last_round(self.state, self._flow, self._folder, self.name, self.round)

    def restore(self) -> None:
        saved = self.state.get("published")
        self._last = CommittedRound.load(saved) if saved and saved["key"] == self._target.identity else None
        self._tally = RowTally.load(self.state.get("tally"))
        self._queue = DeliveryQueue(self.state)
        if not self._target.sink and any(round.spool for round in self._queue.waiting):
            raise flow.FlowError(
                "earlier rounds still wait for the database or server that `path` named; put that back, or name "
                "another or a .sqlite file, or rename this operator to leave them undelivered"
            )
        self._count_waiting()

    def save(self) -> None:
        self.state.put("tally", self._tally.dump())
        self._deliveries.save()

    def start_round(self) -> None:
        self.state.put("token", self.state.get("token") or uuid.uuid4().hex)
        self.state.put("delivery", uuid.uuid4().hex)
        self._tally = RowTally()
        spool = self.state.get("spool")
        if spool and all(round.spool != spool for round in self._deliveries.waiting):
            self.state.drop_spool(spool)
        self.state.put("spool", f"rows:{uuid.uuid4().hex}" if self._target.sink else "")
        self._output.start(self._open_round())

    def take(self, port: str, batch: pl.DataFrame) -> None:
        rows = self._selection.with_keys(self._selection.apply(batch, self.round.number), self.reject)
        if rows.height:
            self._tally.add(rows, with_digest=self._output.accumulates)
            self._output.add(self._open_round(), rows)

    def end_round(self) -> None:
        round = self._open_round()
        if round.rows and round.key and (repeated := repeated_key(self.state.spool(round.spool), round.key)):
            raise flow.Withheld(repeated)
        is_repeat = self.round.repeated and round.digest and self._last and round.digest == self._last.digest
        if is_repeat and self._output.drop_repeat(round):
            self.log.info("the rows are those of the last round, so they are not added again")
            self._tally.rows = 0
        self._output.finish(round)

    def answer(self) -> None:
        self._output.build(self._open_round())
        if self._command:
            # The last round's command should find that round in the file, which this one is about to replace.
            self._command.wait_until(lambda: not self._reads_file(self._open_round()) or "delivery" in self.troubles)

    def commit_round(self) -> None:
        round = self._open_round()
        for waiting in self._reads_file(round):
            self._output.keep_for_command(waiting)
            self._deliveries.is_changed = True
        self._last = self._output.commit(round)
        self.state.put("published", self._last.dump())
        if not round.spool:
            self.counts["delivered"] += round.rows

    def after_round(self) -> None:
        # After an edit of the path, a file is left as it is, while a round for a sink goes to the new one.
        round = self._last or CommittedRound.load(self.state.get("published"))
        if self._last:
            self._output.after_commit(round)
        if (round.spool and self._target.sink) or (self._last and self._command):
            self._deliveries.add(replace(round))
            self._count_waiting()

    @property
    def owes_delivery(self) -> bool:
        return bool(self._queue and self._queue.waiting)

    def attempt_delivery(self) -> None:
        round = self._deliveries.waiting[0]
        try:
            self._output.deliver(round)
            # A copy is deleted just before its delivery is committed, so if it is gone the command has had it.
            while self._command and (not round.has_copy or os.path.exists(self._output.command_argument(round))):
                self._command.run(argument := self._output.command_argument(round))
                if argument == self._output.command_argument(round):  # or else a later round came in between
                    break
        except Exception as error:
            self.counts["failed_attempts"] += 1
            self._deliveries.is_changed = True
            raise _undelivered(error, len(self._deliveries.waiting)) from error

    def commit_delivery(self) -> None:
        round = self._deliveries.pop()
        self._output.forget(round)
        if round.spool:
            self.counts["delivered"] += round.rows
        self._count_waiting()

    def stop(self) -> None:
        self._output.stop(self._open_round())

    def close(self) -> None:
        self._output.is_closed = True
        if self._command:
            self._command.close()

    def export(self) -> None:
        raise flow.FlowError(f'"{self.name}" keeps no results; name the operator that feeds it')

    def table(self, name: str) -> pl.DataFrame | pl.LazyFrame:
        return self._output.written(self._last) if self._last else pl.DataFrame()

    @property
    def _deliveries(self) -> DeliveryQueue:
        assert self._queue
        return self._queue

    def _open_round(self) -> CommittedRound:
        """The round that is under way, as it would be committed now."""
        target, last, keep = self._target, self._last, self.options.keep
        who = self._flow, self._folder, self.state.get("token"), self.name
        signature = flow.Signature(*who, target.pattern, keep == "all", self.round.number, self.state.get("delivery"))
        round = CommittedRound(
            identity=target.identity,
            signed=signature.dumps(),
            started=self.round.started,
            columns=self._selection.columns,
            key=self.options.key or [],
            rows=self._tally.rows,
            digest=self._tally.digest,
            is_first=last is None,
            spool=self.state.get("spool"),
        )
        round.file = target.file(round)
        round.signed_before = last.signed if last and last.file == round.file else ""
        return round

    def _reads_file(self, round: CommittedRound) -> list[CommittedRound]:
        """The rounds whose command is still to read the file that this one replaces."""
        is_replaced = self.options.keep == "latest" and not round.spool
        return [w for w in self._deliveries.waiting if is_replaced and w.file == round.file and not w.has_copy]

    def _count_waiting(self) -> None:
        waiting = list(self._deliveries.waiting)
        if waiting or "waiting_rounds" in self.counts:
            self.counts["waiting_rounds"] = len(waiting)
            self.counts["waiting_rows"] = sum(round.rows for round in waiting)


def _undelivered(error: Exception, rounds: int) -> flow.Undelivered:
    """Whatever goes wrong with a receiver, the round waits and the flow goes on."""
    reason = f"{explain(error)} ({rounds:,} round{' waits' if rounds == 1 else 's wait'} on disk for another attempt)"
    if isinstance(error, flow.Undelivered):
        return flow.Undelivered(reason, error.retry_after, error.lasting)
    return flow.Undelivered(reason, lasting=isinstance(error, flow.FlowError))
