"""The base of the operators that may need several calls for one batch."""

import polars as pl

import flow


class Backlogged(flow.Operator):
    """Keeps a batch until `advance` has dealt with all its rows, so that a checkpoint can fall in the middle of it."""

    def advance(self, rows: pl.DataFrame) -> int:
        """Deal with the first of these rows for a moment, and return how many are done with."""
        raise NotImplementedError

    def restore(self) -> None:
        self._saved = self.state.spool("backlog")
        self._left = self._saved.scan().slice(self.state.get("done", 0)).collect()

    def save(self) -> None:
        if self._left.height and not self._saved:
            self._saved.append(self._left)
        self.state.put("done", len(self._saved) - self._left.height)

    def start_round(self) -> None:
        self._keep(pl.DataFrame())

    def take(self, port: str, batch: pl.DataFrame) -> None:
        self._keep(batch.slice(self.advance(batch)))

    def work(self) -> bool:
        if self._left.height:
            self._keep(self._left.slice(self.advance(self._left)))
        return bool(self._left.height)

    def _keep(self, rows: pl.DataFrame) -> None:
        self._left = rows if rows.height else pl.DataFrame()
        if rows.is_empty():
            self._saved.clear()
