"""The base of the operators that may need several calls for one batch."""

import polars as pl

import flow


class Backlogged(flow.Operator):
    """Keeps a batch until `advance` has dealt with all its rows, so that a checkpoint can fall in the middle of it."""

    def advance(self, rows: pl.DataFrame) -> int:
        """Deal with the first of these rows for a moment, and return how many are done with."""
        raise NotImplementedError

    def restore(self) -> None:
        self._backlog = self.state.spool("backlog")
        self._done: int = self.state.get("done", 0)

    def save(self) -> None:
        self.state.put("done", self._done)

    def start_round(self) -> None:
        self._clear()

    def take(self, port: str, batch: pl.DataFrame) -> None:
        self._done = self.advance(batch)
        if self._done < batch.height:
            self._backlog.append(batch)

    def work(self) -> bool:
        if self._done < len(self._backlog):
            self._done += self.advance(self._backlog.batch_at(self._done))
        if self._done >= len(self._backlog):
            self._clear()
        return bool(self._backlog)

    def _clear(self) -> None:
        self._backlog.clear()
        self._done = 0
