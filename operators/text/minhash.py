"""MinHash signatures, and the LSH band keys that bring similar shingle sets together."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from operators.text.shingles import Shingles
from operators.text.word_hashes import Hashes, mix

MISS_RATE = 1e-4
"""The chance that a pair exactly at the threshold shares no band. Closer pairs are missed far less often."""

_AFFORDABLE = 160  # hash functions
_CACHED = 1 << 16  # shingles that stay in the processor's cache while every hash function passes over them


@dataclass(frozen=True)
class Banding:
    """Two sets are candidates if their signatures agree on all `rows` of one of the `bands`."""

    bands: int
    rows: int

    @classmethod
    def for_similarity(cls, threshold: float) -> "Banding":
        """The most selective banding that keeps to `MISS_RATE` at a Jaccard similarity above 0 and up to 1."""
        fitting = [cls(_bands_needed(threshold**rows), rows) for rows in range(1, 17)]
        return max(fitting, key=lambda each: each.rows if each.bands * each.rows <= _AFFORDABLE else -each.rows)

    def miss_rate(self, similarity: float) -> float:
        return (1 - similarity**self.rows) ** self.bands

    def keys(self, sets: Shingles) -> Hashes:
        """A row for each shingle set and a key for each band. Keys of different bands differ, so one table holds all.

        All empty sets have the same keys: leave them out.
        """
        signature = signatures(sets, self.bands * self.rows).reshape(len(sets.sizes), self.bands, self.rows)
        keys = np.tile(mix(np.arange(1, self.bands + 1, dtype=np.uint64)), (len(sets.sizes), 1))
        for row in range(self.rows):
            keys = mix(keys ^ signature[:, :, row])
        return keys


def signatures(sets: Shingles, length: int) -> NDArray[np.uint32]:
    """A row for each shingle set, with its smallest value under each of `length` permutations."""
    sizes, values = sets.sizes, sets.hashes.astype(np.uint32) | np.uint32(1)
    # The hashes are already uniform, so multiplying by an odd number is permutation enough.
    factors = mix(np.arange(1, length + 1, dtype=np.uint64)).astype(np.uint32) | np.uint32(1)
    ends = np.cumsum(sizes)
    filled = np.flatnonzero(sizes)
    result = np.zeros((len(sets.sizes), length), np.uint32)
    for group in np.split(filled, np.flatnonzero(np.diff(ends[filled] // _CACHED)) + 1):
        if len(group):
            starts = ends[group] - sizes[group]
            chunk = values[starts[0] : ends[group[-1]]]
            starts -= starts[0]
            permuted = np.empty_like(chunk)
            minima = [np.minimum.reduceat(np.multiply(chunk, factor, out=permuted), starts) for factor in factors]
            result[group] = np.transpose(minima)
    return result


def _bands_needed(agreement: float) -> int:
    return 1 if agreement >= 1 else math.ceil(math.log(MISS_RATE) / math.log1p(-max(agreement, 1e-12)))
