"""HyperLogLog for many groups at once. A group's registers are rows, so a small group takes little room."""

from functools import cache

import numpy as np
import polars as pl

from operators.arrays import Ints
from operators.text.shingles import hash_texts

_BITS = 14
"""Of a hash, that choose its register. The standard error is 1.04 / sqrt(2 ** 14), or 0.8%."""
_FEW_REGISTERS = 4096
"""While no more than these are set, the estimate depends only on how many they are."""


def registers(values: pl.Series) -> pl.DataFrame:
    """The register that each value goes to, and its rank there as datasketch defines it. A null has the rank 0."""
    if values.dtype.is_nested():
        values = values.to_frame("value").to_struct().struct.json_encode().set(values.is_null(), None)
    texts = values if values.dtype == pl.Binary else values.cast(pl.String)
    hashes = hash_texts(texts.cast(pl.Binary).fill_null(b""))
    ranks = pl.Series(hashes >> np.uint64(_BITS)).bitwise_leading_zeros().cast(pl.Int8) - (_BITS - 1)
    chosen = (hashes & np.uint64(2**_BITS - 1)).astype(np.uint16)
    return pl.DataFrame({"~register": chosen, "~rank": ranks * values.is_not_null()})


def estimates(sketches: pl.Series) -> pl.Series:
    """For each group's lists of the registers that are set and of their ranks, the number of different values."""
    chosen, ranks = sketches.struct.unnest()
    counts = [
        _of_few(size) if size <= _FEW_REGISTERS else _estimate(chosen[group].to_numpy(), ranks[group].to_numpy())
        for group, size in enumerate(chosen.list.len())
    ]
    return pl.Series(counts, dtype=pl.Int64)


@cache
def _of_few(size: int) -> int:
    return _estimate(np.arange(size), np.ones(size, np.int8))


def _estimate(chosen: Ints, ranks: Ints) -> int:
    from datasketch import HyperLogLogPlusPlus

    sketch = HyperLogLogPlusPlus(_BITS)
    sketch.reg[chosen] = ranks
    return round(float(sketch.count()))
