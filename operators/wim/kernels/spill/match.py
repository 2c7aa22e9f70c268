"""First matches between two spools of any size."""

from collections.abc import Iterable, Sequence

import polars as pl

import flow
from flow import detached
from operators.wim.kernels.spill.partition import ROW, by_hash, deal, numbered, parts_for, whole

_MATCH = "~match"


def first_matches(
    state: flow.State, left: flow.Spool, left_keys: Sequence[pl.Expr], right: flow.Spool, pair_off: bool = False
) -> pl.Series:
    """For each row on the left, the number of the first row on the right with the same keys, or null.

    The right holds only keys. With `pair_off`, the nth row that has a key gets the nth such row on the right.
    """
    matches = pl.Series(dtype=pl.UInt32).clear(len(left))
    if not right:
        return matches
    names = [key.meta.output_name() for key in left_keys]
    parts = parts_for(sum(batch.select(left_keys).estimated_size() for batch in left))
    lefts = deal(state, "left", numbered(batch.select(left_keys) for batch in left), by_hash(names, parts), parts)
    rights = deal(state, "right", numbered(right), by_hash(names, parts), parts)
    for left_part, right_part in zip(lefts, rights, strict=True):
        if (rows := whole(left_part)) is not None and (found := _candidates(rows, right_part, names, pair_off)):
            pairs = _pair(rows, pl.concat(found).rename({ROW: _MATCH}), names, pair_off)
            matches.scatter(pairs[ROW], pairs[_MATCH])
    return matches


def _candidates(
    left: pl.DataFrame, right: Iterable[pl.DataFrame], keys: list[str], pair_off: bool
) -> list[pl.DataFrame]:
    """The rows on the right that have a key of the left. They are sifted in blocks as long as the left."""
    missing = left.select(keys).unique()
    found: list[pl.DataFrame] = []
    block: list[pl.DataFrame] = []

    def sift() -> None:
        nonlocal missing
        rows = pl.concat(block).join(missing, on=keys, how="semi", maintain_order="left")
        block.clear()
        if not pair_off:
            rows = rows.unique(keys, keep="first")
            missing = missing.join(rows, on=keys, how="anti")
        found.append(detached(rows))

    for batch in right:
        block.append(batch)
        if sum(map(len, block)) >= missing.height:
            sift()
    if block:
        sift()
    return found


def _pair(left: pl.DataFrame, right: pl.DataFrame, keys: list[str], pair_off: bool) -> pl.DataFrame:
    if pair_off:
        left, right = (side.with_columns(nth=pl.int_range(pl.len()).over(keys)) for side in (left, right))
    return left.join(right, on=[*keys, "nth"] if pair_off else keys).select(ROW, _MATCH)
