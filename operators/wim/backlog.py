import polars as pl

import flow


class Backlog:
    """Rows that wait in an operator's state until its slices of work reach them."""

    def __init__(self, state: flow.State) -> None:
        self._state = state
        self._rows = state.spool("backlog")

    def __bool__(self) -> bool:
        return bool(self._rows)

    def append(self, batch: pl.DataFrame) -> None:
        self._rows.append(batch)

    def peek(self, most: int) -> pl.DataFrame:
        return self._rows.batch_at(self._state.get("backlog:done")).head(most)

    def advance(self, rows: int) -> None:
        done = self._state.get("backlog:done") + rows
        if done == len(self._rows):
            self.clear()
        else:
            self._state.put("backlog:done", done)

    def clear(self) -> None:
        self._rows.clear()
        self._state.put("backlog:done", 0)
