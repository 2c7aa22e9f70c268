"""Columns that are to tell rows apart, for `write` and `diff`."""

from collections.abc import Iterator, Sequence

import polars as pl

import flow

_SHARE_BYTES = 256_000_000


def shares(rows: pl.LazyFrame, key: Sequence[pl.Expr], size: int) -> Iterator[pl.LazyFrame]:
    """Rows of `size` bytes in all, in shares that each fit into memory. Equal keys are in the same share."""
    count = 1 + size // _SHARE_BYTES
    for share in range(count):
        yield rows if count == 1 else rows.filter(pl.struct(key).hash() % count == share)


def repeated_key(rows: flow.Spool, key: Sequence[str]) -> str | None:
    """A sentence that names a key which stands in several rows, if one does."""
    positions = [f"key {number}" for number in range(len(key))]
    keys = rows.scan().select(column(name).alias(position) for name, position in zip(key, positions, strict=True))
    for share in shares(keys, [pl.col(positions)], rows.bytes):
        repeats = share.group_by(positions).len().filter(pl.col("len") > 1).head(1)
        for *values, count in repeats.collect(engine="streaming").rows():
            return (
                f"{count:,} rows have the key {describe(key, values)}; name columns that tell them apart in `key`, or "
                "put a `dedupe` in front"
            )
    return None


def describe(names: Sequence[str], values: Sequence[object]) -> str:
    return ", ".join(f"{name} = {value!r:.200}" for name, value in zip(names, values, strict=True))


def column(name: str) -> pl.Expr:
    """Unlike `pl.col`, this does not take "*" or "^a$" for a pattern."""
    return pl.selectors.matches(f"^{pl.escape_regex(name)}$").as_expr()
