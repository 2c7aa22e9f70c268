import os
import re
import shutil
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import polars as pl

import flow
from flow import explain
from operators.files.columns import with_columns
from operators.files.compression import packer
from operators.files.writing.command import Command
from operators.files.writing.destination import Delivery, Destination, backup_of, check_writable
from operators.files.writing.encoders import encoder_for
from operators.files.writing.growing import Appending, Printing, Replacing
from operators.files.writing.options import WriteOptions, output_format
from operators.files.writing.parquet import ParquetFile
from operators.files.writing.selection import plan_selection
from operators.files.writing.sqlite import SqliteTable, check_table, table_for


@dataclass(frozen=True)
class Published:
    """The last round that was committed."""

    key: str
    """The path as it is in the spec, with the format and table. With another key, the next round is a first one."""
    file: str
    keep: str
    columns: list[str]
    was_first: bool
    stamp: list[int] | None
    """The size and time of the file as it was left, if the next round is to replace it."""


class Write(flow.Operator):
    """Writes each round to a CSV, TSV, JSON Lines, Parquet, SQLite or WARC file, or to standard output.

    In the first round, rows reach a text file or a WARC as they come. A later round replaces the file whole when it
    is committed, or with `keep = "all"` is added to it. After a kill and a resume, each row is in the file once.
    """

    Options = WriteOptions
    options: WriteOptions
    adapts_to_edits = True

    def plan(self, plan: flow.Plan) -> None:
        options, self._folder = self.options, plan.folder
        self._template = os.path.relpath(options.path, plan.folder)
        self._table = options.table or table_for(options.path)
        self._command: Command | None = None
        self._printing: Printing | None = None
        try:
            self._format = output_format(options.path, options.format or ("csv" if self._template == "-" else None))
            self._encoder = encoder_for(self._format, packer(options.path), options.escape_formulas)
            self._check_path(plan)
            self._selection = plan_selection(plan, options, self._format)
        except (flow.FlowError, OSError) as error:
            plan.refuse(explain(error), "path")
        self._key = ":".join([self._template, self._format, self._table])
        try:
            if options.command:
                self._command = Command(options.command, plan.folder, options.command_timeout)
        except flow.FlowError as error:
            plan.problem(str(error), "command")

    def restore(self) -> None:
        saved = self.state.get("published")
        self._published = Published(**saved) if saved and saved["key"] == self._key else None

    def start_round(self) -> None:
        self._discard_unfinished()
        destination = self._destination()
        delivery = destination.delivery
        if delivery.keeps_all and delivery.is_first and self.state.get("claimed") != [self._key, self._file()]:
            if destination.exists():
                destination.set_aside()
            self.state.put("claimed", [self._key, self._file()])
        self._check_history(destination)
        has_header = self._printing.has_header if self._printing else delivery.adds and destination.exists()
        if not has_header:
            self.state.put("header", None)
        destination.start()

    def take(self, port: str, batch: pl.DataFrame) -> None:
        rows = self._selection.apply(batch, self.round.number)
        if self._selection.is_open and self._format in ("csv", "tsv"):
            rows = self._under_header(rows)
        if rows.height:
            self._destination().add(rows)

    def end_round(self) -> None:
        self._destination().finish()

    def answer(self) -> None:
        self._destination().build()

    def commit_round(self) -> None:
        destination = self._destination()
        self._keep_users_edit(destination.target)
        whole = destination.commit()
        stamp = _stamp(whole) if whole and self.options.keep == "latest" else None
        columns, is_first = self._selection.columns, destination.delivery.is_first
        self._published = Published(self._key, self._file(), self.options.keep, columns, is_first, stamp)
        self.state.put("published", asdict(self._published))

    def after_round(self) -> None:
        if self._published:  # unless the path was edited since the commit
            destination = self._destination(self._published)
            destination.deliver()
            if self._command:
                self._command.run(destination.target, self.log)

    def stop(self) -> None:
        self._destination().stop()

    def close(self) -> None:
        if self._command:
            self._command.end()

    def export(self) -> None:
        raise flow.FlowError(f'"{self.name}" keeps no results; name the operator that feeds it')

    def _check_path(self, plan: flow.Plan) -> None:
        path = self.options.path
        if self.options.table and self._format != "sqlite":
            plan.problem(f"`table` is for SQLite, and this is {self._format}", "table")
        if self._template == "-":
            if self._format in ("parquet", "sqlite") or self.options.command:
                raise flow.FlowError("standard output takes only text or WARC, and no `command`; name a file")
            return
        if unknown := re.search(r"\{(?!round}|date})[^{}/]*}", self._template):
            raise flow.FlowError(f"the path has {unknown[0]}, but only {{round}} and {{date}} are filled in")
        check_writable(path)
        if self._format == "sqlite":
            check_table(path, self._table)
        # Several operators may each have a table in one SQLite file.
        plan.files_written.append(path / self._table if self._format == "sqlite" else path)

    def _file(self) -> str:
        date = time.strftime("%Y-%m-%d", time.gmtime(self.round.started))
        return self._template.replace("{round}", str(self.round.number)).replace("{date}", date)

    def _destination(self, committed: Published | None = None) -> Destination:
        """The one for the open round, or for a round as it was `committed`."""
        is_first = committed.was_first if committed else self._published is None
        keeps_all = (committed or self.options).keep == "all"
        # Renaming a file over a symbolic link would replace the link.
        target = Path(os.path.abspath(self._folder / self._file())).resolve()
        delivery = Delivery(target, self._folder, self.round.number, self._selection.schema, is_first, keeps_all)
        if self._template == "-":
            self._printing = self._printing or Printing(delivery, self.state, self.log, self._encoder)
            return self._printing
        if self._format == "parquet":
            return ParquetFile(delivery, self.state, self.log)
        if self._format == "sqlite":
            return SqliteTable(delivery, self.state, self.log, self._table)
        return (Appending if delivery.adds else Replacing)(delivery, self.state, self.log, self._encoder)

    def _discard_unfinished(self) -> None:
        if growing := self.state.get("growing"):
            file = Path(os.path.abspath(self._folder / growing))
            self.state.release(file)
            # What grew under a path that has since been edited is the user's to keep.
            if self.state.get("key") == self._key or file.name.endswith(".flow-part"):
                file.unlink(missing_ok=True)
        self.state.put("key", self._key)
        self.state.put("growing", None)
        self.state.put("left out", [])
        self.state.drop_segment("round")
        self.state.spool("rows").clear()

    def _check_history(self, destination: Destination) -> None:
        """Refuse an edit of the spec that would destroy the earlier rounds in a file, or not line up with them."""
        before, keep = self._published, self.options.keep
        if not before or before.file != self._file() or "all" not in (before.keep, keep) or not destination.exists():
            return
        way_out = "or choose another `path`, or move the file away"
        if before.keep != keep:
            raise flow.FlowError(f'{before.file} was written with keep = "{before.keep}"; set that again, {way_out}')
        if before.columns != self._selection.columns:
            raise flow.FlowError(
                f'keep = "all" cannot add the columns {", ".join(self._selection.columns)} to {before.file}, which has '
                f"{', '.join(before.columns)}; set `columns` to those, {way_out}"
            )

    def _under_header(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Where columns are not known in advance, the first rows fix the header."""
        header, left_out = self.state.get("header") or rows.columns, self.state.get("left out")
        late = [name for name in rows.columns if name not in header and name not in left_out]
        for name in late:
            self.reject(f'the column "{name}"', "it came after the header was written; list it under `columns`")
        self.state.put("header", header)
        self.state.put("left out", left_out + late)
        return with_columns(rows, header)

    def _keep_users_edit(self, target: Path) -> None:
        before = self._published
        if before and before.stamp and before.file == self._file() and _stamp(target) not in (None, before.stamp):
            copy = Path(shutil.copy2(target, backup_of(target)))
            self.log.warning("%s was changed since the last round; that version is kept as %s", target, copy.name)


def _stamp(file: Path) -> list[int] | None:
    return [file.stat().st_size, file.stat().st_mtime_ns] if file.exists() else None
