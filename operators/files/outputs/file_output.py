"""Rounds that become files with the checkpoint that commits them."""

from dataclasses import replace
from pathlib import Path

import polars as pl

import flow
from operators.files.columns import with_columns
from operators.files.compression import packer
from operators.files.outputs.output import Output
from operators.files.ownership import claim_file, pattern_of, sign, stamp_of
from operators.files.writing.committed import CommittedRound
from operators.files.writing.destination import Destination, Placement, check_writable, writing
from operators.files.writing.encoders import Delimited, encoder_for
from operators.files.writing.growing import Appending, Printing, Replacing
from operators.files.writing.parquet import ParquetFile
from operators.files.writing.widening import Widening


class FileOutput(Output):
    _printing: Printing | None = None

    def plan(self, plan: flow.Plan) -> None:
        path = self.options.path
        assert isinstance(path, Path)
        self.accumulates = self.options.keep == "all"
        self._encoder = encoder_for(self.target.format, packer(path), self.options.escape_formulas)
        if self.target.template != "-":
            check_writable(path)
            plan.files_written.append(path)
            plan.patterns_written += [pattern_of(path.resolve())] if self.target.pattern else []

    def start(self, round: CommittedRound) -> None:
        super().start(round)
        self.state.put("narrow header", None)
        adds = self.target.template != "-" and self._adds(round)
        self.state.put("adds", adds)
        if not (self._printing and self._printing.has_header):
            self.state.put("header", self._history_header(round) if adds else None)
        self._destination(round).start()

    def add(self, round: CommittedRound, rows: pl.DataFrame) -> None:
        with writing(round.file):
            if isinstance(self._encoder, Delimited):
                rows = self._under_header(round, rows)
            self._destination(round).add(rows)

    def drop_repeat(self, round: CommittedRound) -> bool:
        if adds := bool(self.state.get("adds")):
            self.state.drop_segment("round")
            self.state.spool("rows").clear()
        return adds

    def finish(self, round: CommittedRound) -> None:
        with writing(round.file):
            self._destination(round).finish()

    def build(self, round: CommittedRound) -> None:
        with writing(round.file):
            self._destination(round).build()

    def commit(self, round: CommittedRound) -> CommittedRound:
        with writing(round.file):
            whole = self._destination(round).commit()
        return replace(round, signed=replace(round.signature, stamp=stamp_of(whole) if whole else "").dumps())

    def after_commit(self, round: CommittedRound) -> None:
        destination = self._destination(round)
        with writing(round.file):
            destination.after_commit()
        if self.target.template != "-":
            sign(destination.target, round.signature)

    def stop(self, round: CommittedRound) -> None:
        with writing(round.file):
            self._destination(round).stop()

    def written(self, round: CommittedRound) -> pl.DataFrame | pl.LazyFrame:
        file, format = self.target.path(round.file), self.target.format
        if format == "warc" or file.suffix.lower() in (".bz2", ".xz") or not (file.is_file() and file.stat().st_size):
            return pl.DataFrame()
        if format == "parquet":
            return pl.scan_parquet(file, glob=False)
        if format == "jsonl":
            return pl.scan_ndjson(file, infer_schema_length=None)
        numbers = {name: type for name, type in self.selection.schema.items() if type in (pl.Int64, pl.Float64)}
        text = pl.scan_csv(file, separator="," if format == "csv" else "\t", infer_schema=False, glob=False)
        return text.cast(numbers, strict=False) if round.columns == self.selection.columns else text  # type: ignore[arg-type]

    def _adds(self, round: CommittedRound) -> bool:
        """Whether the round joins earlier ones. Refuses one that would destroy them."""
        file, before, now = self.target.path(round.file), round.previous, round.signature
        adds = claim_file(file, now, before) == "add"
        way_out = "or choose another `path`, or move the file away"
        if before and before.keeps_all != now.keeps_all and file.exists():
            keep = "all" if before.keeps_all else "latest"
            raise flow.FlowError(f'{round.file} was written with keep = "{keep}"; set that again, {way_out}')
        return adds

    def _destination(self, round: CommittedRound) -> Destination:
        target, adds, log = self.target, self.state.get("adds"), self.operator.log
        placement = Placement(target.path(round.file), target.folder, round, self.selection.schema, adds)
        if target.template == "-":
            self._printing = self._printing or Printing(placement, self.state, log, self._encoder)
            return self._printing
        if target.format == "parquet":
            return ParquetFile(placement, self.state, log)
        growing = (Appending if adds else Replacing)(placement, self.state, log, self._encoder)
        if isinstance(self._encoder, Delimited) and self.state.get("narrow header"):
            return Widening(growing, self._encoder)
        return growing

    def _history_header(self, round: CommittedRound) -> list[str] | None:
        """Rows go under the header that the file has, whatever columns the spec has by now."""
        if not isinstance(self._encoder, Delimited):
            return None
        known = list(dict.fromkeys([*(self.state.get("header") or ()), *self.selection.schema]))
        return self._encoder.history_columns(self.target.path(round.file), known)

    def _under_header(self, round: CommittedRound, rows: pl.DataFrame) -> pl.DataFrame:
        """The first rows make the header. A column that comes later is added at its end."""
        saved = self.state.get("header")
        header = saved or rows.columns
        late = [name for name in rows.columns if name not in header]
        if late and self.target.template == "-":
            raise flow.FlowError(
                f'the column "{late[0]}" came after the header was printed; list all the columns under `columns`, '
                'set format = "jsonl", or write to a file'
            )
        if late and not self.state.get("narrow header"):
            self.state.put("narrow header", header)
            widening = self._destination(round)
            assert isinstance(widening, Widening)
            widening.take_over()
        if late or not saved:
            self.state.put("header", header + late)
        return rows if rows.columns == header else with_columns(rows, header + late)
