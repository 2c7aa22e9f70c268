from dataclasses import replace

import polars as pl

import flow
from operators.wim.relations.family import Family


class Number(flow.Operator):
    """Gives rows an `id`, counted from 1 in each round. It is inserted where rows without one meet the algebra."""

    type_name = "number"

    def plan(self, plan: flow.Plan) -> None:
        shape = replace(plan.input, columns={"id": pl.Int64, **plan.input.columns})
        # Each reader of one output numbers it alike, while a merge reaches each in another order.
        family = Family(f"{self.name}.main" if "," in shape.origin else shape.origin)
        plan.output("main", family.bind(shape, "id"), carries="input")

    def start_round(self) -> None:
        self.state.put("rows", 0)

    def take(self, port: str, batch: pl.DataFrame) -> None:
        before = self.state.get("rows")
        self.state.put("rows", before + batch.height)
        self.emit(batch.with_columns(id=pl.int_range(before + 1, before + batch.height + 1, eager=True)))
