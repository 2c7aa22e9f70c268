"""Rows dealt into parts that each fit in memory."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl

import flow
from operators.wim.kernels.spill import limits

ROW = "~row"


def numbered(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The batches with each row's number, from 0, in the column `ROW`."""
    row = 0
    for batch in batches:
        yield batch.with_row_index(ROW, row)
        row += batch.height


def in_row_order(rows: pl.DataFrame) -> pl.DataFrame:
    """Sorted by `ROW`, in which no number repeats. numpy does this several times as fast as Polars."""
    return rows if rows[ROW].is_sorted() else rows.gather(pl.Series(rows[ROW].to_numpy().argsort()))


def parts_for(size: float) -> int:
    return int(size // limits.MEMORY) + 1


def by_hash(keys: Sequence[str], parts: int) -> pl.Expr:
    """A part's number for each row, the same for equal keys."""
    # Seeded apart from the hash tables that the parts then go into.
    return pl.sum_horizontal(pl.col(key).hash(1000 + n) // 1024 for n, key in enumerate(keys)) % parts


def deal(
    state: flow.State, name: str, batches: Iterable[pl.DataFrame], part_of: pl.Expr, parts: int
) -> Iterator[Iterable[pl.DataFrame]]:
    """Each part's batches in turn, with rows in their order. A part is deleted when the next is asked for."""
    if parts == 1:
        yield batches
        return
    spools = [state.spool(f"scratch:{name}:{part}") for part in range(parts)]
    for spool in spools:
        spool.clear()
    held = 0.0
    for batch in batches:
        pieces = batch.with_columns(part_of.alias("~part")).partition_by("~part", include_key=False, as_dict=True)
        for (part,), piece in pieces.items():
            spools[int(str(part))].append(piece)
        held += batch.estimated_size()
        if held > limits.MEMORY:
            held = 0
            _flush(spools)
    _flush(spools)
    for spool in spools:
        try:
            yield spool
        finally:
            spool.clear()


def _flush(spools: Iterable[flow.Spool]) -> None:
    for spool in spools:
        spool.flush()


def whole(batches: Iterable[pl.DataFrame]) -> pl.DataFrame | None:
    """The batches as one frame, or None if there are none."""
    frames = list(batches)
    return pl.concat(frames, how="diagonal_relaxed", rechunk=True) if frames else None
