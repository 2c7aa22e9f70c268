from dataclasses import replace

import polars as pl

import flow
from operators.wim.relations.family import family_of
from operators.wim.relations.matching import Matching


class Lookup(Matching):
    """Fetches inherited attributes by id, from the relation that owns them. It is inserted where they are needed."""

    type_name = "lookup"

    class Options(flow.Options):
        via: str
        """The column of ids."""
        columns: dict[str, str]
        """The owner's columns, each with the name that it gets."""

    options: Options

    def plan(self, plan: flow.Plan) -> None:
        rows, owner = plan.inputs["left"], plan.inputs["right"]
        columns = self.options.columns
        self.match_on(plan, [self.options.via], ["id"], columns)
        shape = replace(
            rows,
            columns={**rows.columns, **{new: owner.columns[old] for old, new in columns.items()}},
            on_request=rows.on_request | set(columns.values()),
        )
        for column in ("id",) if "start" not in rows.columns or "end" not in rows.columns else ("start", "end"):
            shape = family_of(plan, rows, column).bind(shape, column) if column in rows.columns else shape
        for old in columns.keys() & owner.references.keys():
            shape = family_of(plan, owner, old).bind(shape, columns[old])
        plan.output("main", shape, carries="left")

    def restore(self) -> None:
        super().restore()
        self.fetched = {old: new for old, new in self.fetched.items() if new in self.wanted()}

    def combine(self, rows: pl.DataFrame, found: pl.Series, values: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(values.get_columns())
