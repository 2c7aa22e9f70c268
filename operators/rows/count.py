import polars as pl

import flow

_FEW_ROWS = 500_000


class Count(flow.Operator):
    """Counts the rows for each value of some columns, and answers with the largest counts first."""

    class Options(flow.Options):
        by: flow.Names
        """The columns to group by."""

    options: Options
    tables = (flow.Table("largest", "Largest counts"),)

    def plan(self, plan: flow.Plan) -> None:
        self._keys = list(dict.fromkeys(self.options.by))
        if "count" in self._keys:
            plan.refuse('it cannot group by a column named "count"; rename it with a derive', "by")
        plan.need(*self._keys, option="by")
        given = plan.input
        known = {name: given.columns[name] for name in self._keys if name in given.columns}
        references = {name: owner for name, owner in given.references.items() if name in known}
        shape = flow.Shape({**known, "count": pl.Int64}, references=references)
        # Declared columns are written before the others, and the count belongs last.
        plan.output("main", shape if len(known) == len(self._keys) else flow.Shape({}, open=True))
        self._is_padded = given.padded

    def restore(self) -> None:
        self._partial = self.state.spool("partial")
        self._merged_rows = len(self._partial)

    def start_round(self) -> None:
        self._partial.clear()
        self._merged_rows = 0

    def take(self, port: str, batch: pl.DataFrame) -> None:
        if self._is_padded:
            batch = batch.drop_nulls("end")
        counts = batch.lazy().group_by(self._keys).agg(count=pl.len().cast(pl.Int64))
        self._partial.append(counts.collect(engine="streaming"))
        # Merging only when the partial counts have doubled keeps the total work linear.
        if len(self._partial) > 2 * self._merged_rows + _FEW_ROWS:
            merged = self._totals().collect()
            self._partial.clear()
            self._partial.append(merged)
            self._merged_rows = merged.height

    def answer(self) -> None:
        if self._partial:
            self.emit(self._ranked().collect())

    def table(self, name: str) -> pl.DataFrame:
        return self._ranked().head(1000).collect() if self._partial else pl.DataFrame()

    def _totals(self) -> pl.LazyFrame:
        return self._partial.scan().group_by(self._keys).agg(pl.col("count").sum())

    def _ranked(self) -> pl.LazyFrame:
        return self._totals().sort("count", *self._keys, descending=[True] + [False] * len(self._keys))
