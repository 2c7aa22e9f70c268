import polars as pl

import flow


class Write(flow.Operator):
    """Writes each round to a file."""

    class Options(flow.Options):
        path: flow.SpecPath
        """The file."""
        columns: flow.Names | None = None
        """The columns to write."""

    options: Options

    def plan(self, plan: flow.Plan) -> None:
        self._columns = self.options.columns or plan.input.usual
        self._padded = plan.input.padded
        plan.need(*self._columns, option="columns")

    def restore(self) -> None:
        self._rows = self.state.spool("rows", self.context.inputs["input"])

    def start_round(self) -> None:
        self._rows.clear()

    def take(self, port: str, batch: pl.DataFrame) -> None:
        self._rows.append(batch.drop_nulls("end") if self._padded else batch)

    def after_round(self) -> None:
        rows, path = self._rows.scan().select(self._columns).collect(), self.options.path
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".parquet":
            rows.write_parquet(path)
        elif path.suffix == ".jsonl":
            rows.write_ndjson(path)
        else:
            rows = rows.with_columns(pl.selectors.list().cast(pl.List(pl.String)).list.join(" "))
            rows.write_csv(path, separator="\t" if path.suffix == ".tsv" else ",")
