import polars as pl

import flow


class Collecting(flow.Operator):
    """Keeps a round's rows in a spool, for an `answer` that needs them all."""

    def restore(self) -> None:
        self.rows = self.state.spool("rows", self.context.inputs["input"])

    def start_round(self) -> None:
        self.rows.clear()

    def take(self, port: str, batch: pl.DataFrame) -> None:
        self.rows.append(batch)
