"""A lazy table that is too large to hold. Each view of it is one pass over its rows, in bounded memory."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from flow.dashboard.view import Rows, Shown, View
from flow.state.spool import detached

MOST_BYTES_HELD = 300_000_000
_BATCH_ROWS = 2000
_FIRST_ROWS = 200
_DEEPEST_SORT = 2000
"""A sorted view holds every row up to its last, so it reaches only this far."""


class StreamedRows:
    def __init__(self, table: pl.LazyFrame, first: pl.DataFrame, total: int) -> None:
        self.total = total
        self._table = table
        self._first = first

    def shown(self, view: View) -> Shown:
        offset = min(view.offset, _DEEPEST_SORT) if view.sort else view.offset
        end = offset + view.limit
        if not (view.search or view.sort) and end <= self._first.height:
            return Shown(self._first[offset:end], self.total, offset)
        kept, matching = self._first.clear(), 0
        for batch in self.batches(view):
            if view.sort:
                best = replace(view, search="", offset=0, limit=end)
                kept = detached(Rows(pl.concat([kept, batch])).shown(best).rows)
            elif offset - batch.height < matching < end:
                kept = pl.concat([kept, batch[max(0, offset - matching) : end - matching]])
            matching += batch.height
        return Shown(kept[offset:] if view.sort else kept, matching, offset)

    def batches(self, view: View) -> Iterator[pl.DataFrame]:
        """The rows that match, in the table's own order. There is always a batch, if only an empty one."""
        yield self._first.clear()
        for batch in self._table.collect_batches(chunk_size=_BATCH_ROWS):
            yield batch[Rows(batch).chosen(View(view.search))] if view.search else batch

    def chart(self, x: str, y: str) -> None:
        return None


def load(table: pl.DataFrame | pl.LazyFrame) -> Rows | StreamedRows:
    if isinstance(table, pl.DataFrame):
        return Rows(table)
    held: list[pl.DataFrame] = []
    total = size = 0
    for batch in table.collect_batches(chunk_size=_BATCH_ROWS):
        total, size = total + batch.height, size + int(batch.estimated_size())
        if size <= MOST_BYTES_HELD or not held:
            held.append(batch)
        else:
            del held[1:]
    if size > MOST_BYTES_HELD:
        return StreamedRows(table, detached(held[0].head(_FIRST_ROWS)), total)
    return Rows(pl.concat(held, rechunk=True) if held else pl.DataFrame(schema=table.collect_schema()))
