"""The rows and columns that go into a file."""

from collections import Counter
from dataclasses import dataclass

import polars as pl

import flow
from operators.files.columns import with_columns
from operators.files.formats import Writable
from operators.files.writing.encoders import warc_columns
from operators.files.writing.options import WriteOptions


@dataclass(frozen=True)
class Selection:
    shape: flow.Shape
    columns: list[str]
    is_open: bool
    """Columns that are not known in advance are written too."""
    has_round: bool

    @property
    def schema(self) -> pl.Schema:
        known = {name: self.shape.columns.get(name, pl.String) for name in self.columns}
        return pl.Schema({"round": pl.Int64, **known} if self.has_round else known)

    def apply(self, batch: pl.DataFrame, round: int) -> pl.DataFrame:
        rows = batch.drop_nulls("end") if self.shape.padded and "end" in batch else batch
        more = [name for name in rows.columns if name not in self.shape.columns] if self.is_open else []
        rows = with_columns(rows, [*self.columns, *more])
        if not self.has_round:
            return rows
        if "round" in rows:
            raise flow.FlowError(_CLASH)
        return rows.insert_column(0, pl.repeat(round, rows.height, dtype=pl.Int64, eager=True).alias("round"))


_CLASH = 'keep = "all" adds a column "round", which the rows have already; leave theirs out with `columns`'


def plan_selection(plan: flow.Plan, options: WriteOptions, format: Writable) -> Selection:
    shape, has_round = plan.input, options.keep == "all"
    if format == "warc" and options.columns:
        plan.refuse("a WARC holds whole pages, not columns; remove `columns`", "columns")
    columns = warc_columns(shape) if format == "warc" else options.columns or shape.usual
    if twice := [name for name, count in Counter(columns).items() if count > 1]:
        plan.refuse(f'`columns` names "{twice[0]}" twice', "columns")
    if has_round and "round" in columns:
        plan.refuse(_CLASH, "keep")
    plan.need(*options.columns or (), option="columns")
    plan.accept(*columns)
    return Selection(shape, columns, shape.open and format != "warc" and not options.columns, has_round)
