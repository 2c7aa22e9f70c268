import polars as pl

import flow


class Count(flow.Operator):
    """Counts the rows for each value of some columns, and answers with the largest counts first."""

    class Options(flow.Options):
        by: flow.Names
        """The columns to group by."""

    options: Options

    def plan(self, plan: flow.Plan) -> None:
        if "count" in self.options.by:
            plan.refuse('it cannot group by a column named "count"; rename it with a derive', "by")
        plan.need(*self.options.by, option="by")
        keys = {name: type for name, type in plan.input.columns.items() if name in self.options.by}
        plan.output("main", flow.Shape({**keys, "count": pl.Int64}, open=plan.input.open))

    def restore(self) -> None:
        self._partial = self.state.spool("partial")

    def start_round(self) -> None:
        self._partial.clear()

    def take(self, port: str, batch: pl.DataFrame) -> None:
        self._partial.append(batch.group_by(self.options.by).agg(count=pl.len().cast(pl.Int64)))

    def answer(self) -> None:
        if by := self._partial and self.options.by:
            totals = self._partial.scan().group_by(by).agg(pl.col("count").sum())
            self.emit(totals.sort("count", *by, descending=[True] + [False] * len(by)).collect())
