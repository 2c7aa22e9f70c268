from dataclasses import replace

import polars as pl

import flow
from operators.wim.relations.inherit import Route, fetch, routes


class Presented(flow.Operator):
    """A relation as `--output` writes it: its ids, then for nodes what they inherit by id, then its own attributes."""

    def plan(self, plan: flow.Plan) -> None:
        own = plan.input
        is_link = {"start", "end"} <= own.columns.keys()
        lineage: list[Route] = [] if is_link else [route for route in routes(plan, own, "id") if len(route) == 1]
        for route in lineage:
            if lacking := [name for name in route[0].owner.usual if name not in plan.input.columns]:
                plan.rewire("input", fetch(plan, plan.input, route, dict(zip(lacking, lacking, strict=True))))
        inherited = [name for route in reversed(lineage) for name in route[0].owner.usual]
        ids = ["start", "end"] if is_link else ["id"] if "id" in own.columns else []
        shape, shown = plan.input, [*ids, *inherited, *own.usual]
        columns = {name: shape.columns[name] for name in [*shown, *shape.columns]}
        plan.output("main", replace(shape, columns=columns, on_request=shape.on_request - set(shown)), carries="input")

    def take(self, port: str, batch: pl.DataFrame) -> None:
        self.emit(batch)
