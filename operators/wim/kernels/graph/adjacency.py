"""A link relation as a sparse matrix."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from operators.arrays import Ints, renumber, run_starts


@dataclass(frozen=True)
class LinkMatrix:
    ids: Ints
    """Every start and end, in order. A node's number is its place here."""
    matrix: csr_array
    """A row for each start. Repeated links count once, unless they have weights, which add."""

    @classmethod
    def of(cls, links: pl.DataFrame, weight: str | None = None) -> "LinkMatrix":
        """From the columns `start` and `end`, where a null end stands for a start without links."""
        links = links.drop_nulls("start").cast({"start": pl.Int64, "end": pl.Int64})
        lone = links["start"].filter(links["end"].is_null())
        links = links.drop_nulls("end")
        ids, numbers = renumber(pl.concat([links["start"], links["end"], lone]).to_numpy())
        pairs = numbers[: links.height], numbers[links.height : 2 * links.height]
        if weight:
            return cls(ids, csr_array((links[weight].cast(pl.Float64).to_numpy(), pairs), shape=(len(ids),) * 2))
        return cls(ids, _unweighted(*pairs, len(ids)))


def _unweighted(starts: Ints, ends: Ints, size: int) -> csr_array:
    # One sort of packed pairs is several times as fast as SciPy's scatter into rows and sort of each.
    packed = starts.astype(np.int64)
    packed <<= 32
    packed |= ends
    packed.sort()
    packed = packed[run_starts(packed)]
    bounds = np.searchsorted(packed, np.arange(size + 1) << 32).astype(np.int32 if len(packed) < 2**31 else np.int64)
    return csr_array((np.ones(len(packed)), packed.astype(np.int32), bounds), shape=(size, size))
