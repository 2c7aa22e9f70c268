import polars as pl
from pydantic import PositiveInt

import flow


class Longest(flow.Operator):
    """Answers with the rows that have the longest texts, longest first."""

    class Options(flow.Options):
        column: str = "text"
        """The column that holds the text."""
        top: PositiveInt = 10
        """How many rows to give."""

    options: Options
    counters = (flow.Counter("characters", "Characters measured"),)

    def plan(self, plan: flow.Plan) -> None:
        plan.need(self.options.column, option="column")
        plan.output("main", {**plan.input.columns, "length": pl.Int64}, carries="input")

    def restore(self) -> None:
        self._best = self.state.spool("best")

    def start_round(self) -> None:
        self._best.clear()

    def take(self, port: str, batch: pl.DataFrame) -> None:
        lengths = batch[self.options.column].cast(pl.String).str.len_chars().fill_null(0).cast(pl.Int64)
        self.counts["characters"] += int(lengths.sum())
        rows = pl.concat([*self._best, batch.with_columns(length=lengths)])
        self._best.clear()
        self._best.append(rows.sort("length", descending=True, maintain_order=True).head(self.options.top))

    def answer(self) -> None:
        for batch in self._best:
            self.emit(batch)
