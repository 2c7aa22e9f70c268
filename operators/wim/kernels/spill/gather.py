"""A spool's rows in another order, each part of the spool being read once."""

from collections.abc import Iterable, Iterator

import polars as pl

import flow
from flow import detached
from operators.wim.kernels.spill import limits
from operators.wim.kernels.spill.partition import deal, parts_for, whole

_PLACE = "~place"


def reorder(state: flow.State, spool: flow.Spool, rows: pl.Series) -> Iterator[pl.DataFrame]:
    """The rows with these numbers, in blocks that fit in memory. A number may repeat, and a null gives nulls."""
    if not spool or rows.is_empty():
        return
    if not rows.has_nulls() and (rows.tail(-1) > rows.head(-1)).all():
        yield from _in_order(spool, rows)
        return
    block = -(-len(rows) // parts_for(spool.bytes * len(rows) / len(spool)))
    if spool.bytes <= limits.MEMORY:
        everything = spool.scan().collect().rechunk()
        yield from (everything.gather(rows.slice(at, block)) for at in range(0, len(rows), block))
        return
    empty = spool.scan().clear().collect()
    blocks = deal(state, "reorder", _picked(spool, rows), pl.col(_PLACE) // block, -(-len(rows) // block))
    for number, batches in enumerate(blocks):
        size = min(block, len(rows) - number * block)
        if (picked := whole(batches)) is None:
            yield empty.clear(size)
            continue
        order = pl.Series(dtype=pl.UInt32).clear(size)
        order.scatter(picked[_PLACE] - number * block, pl.int_range(picked.height, dtype=pl.UInt32, eager=True))
        yield picked.drop(_PLACE).gather(order)


def _in_order(spool: flow.Spool, rows: pl.Series) -> Iterator[pl.DataFrame]:
    first = taken = 0
    for batch in spool:
        stop = rows.search_sorted(first + batch.height)
        if stop > taken:
            yield batch.gather(rows.slice(taken, stop - taken) - first)
        first, taken = first + batch.height, stop


def _picked(spool: flow.Spool, rows: pl.Series) -> Iterator[pl.DataFrame]:
    """The wanted rows in the spool's order, each with its place in the result."""
    present = rows.is_not_null()
    first = 0
    for group in _groups(spool):
        places = (present & rows.is_between(first, first + group.height, closed="left")).arg_true()
        for at in range(0, len(places), group.height):
            some = places.slice(at, group.height)
            yield detached(group.gather(rows.gather(some) - first)).with_columns(some.alias(_PLACE))
        first += group.height


def _groups(spool: flow.Spool) -> Iterator[pl.DataFrame]:
    """As many batches at a time as fit in memory, since each group costs a pass over the row numbers."""
    held: list[pl.DataFrame] = []
    for batch in spool:
        held.append(batch)
        if sum(frame.estimated_size() for frame in held) >= limits.MEMORY:
            yield pl.concat(held, how="diagonal_relaxed", rechunk=True)
            held = []
    if (rest := whole(held)) is not None:
        yield rest


def gather(
    state: flow.State, spool: flow.Spool, empty: pl.DataFrame, rows: pl.Series, beside: Iterable[pl.DataFrame]
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Pieces of `beside`, each with as many of the reordered rows. `empty` has the columns of the spool."""
    blocks = reorder(state, spool, rows)
    block = empty
    for batch in beside:
        while batch.height:
            if block.is_empty():
                block = next(blocks) if spool else empty.clear(batch.height)
            size = min(batch.height, block.height if spool else batch.height)
            yield batch.head(size), block.head(size)
            batch, block = batch.slice(size), block.slice(size)
    next(blocks, None)  # lets it delete its last scratch spool


def runs_of(keys: pl.Series) -> pl.Series:
    """The row numbers with equal keys brought together, and otherwise in their order."""
    import numpy as np

    order = np.argsort(keys.to_numpy(), kind="stable").astype(np.uint32)
    runs = keys.gather(pl.Series(order)).rle().struct.field("len").to_numpy()
    first_rows = np.repeat(order[np.cumsum(runs) - runs], runs)
    return pl.Series(order[np.argsort(first_rows, kind="stable")])
