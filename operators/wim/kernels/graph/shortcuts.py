"""One step of transitivity."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from operators.arrays import Ints, chunks

_PATHS_AT_ONCE = 2_000_000


def shortcuts(links: csr_array) -> Iterator[tuple[Ints, Ints]]:
    """Starts and ends, in order, of the pairs of different nodes that two links join and no single link does."""
    for rows in chunks(links @ np.diff(links.indptr), _PATHS_AT_ONCE):
        direct = links[rows]
        fresh = (direct @ links).astype(bool) > direct.astype(bool)
        fresh.sort_indices()
        starts, ends = fresh.nonzero()
        starts += rows.start
        yield starts[starts != ends], ends[starts != ends]


def fewest_shortcuts(links: csr_array) -> int:
    """A quick lower bound: a node gains at least what its best-linked end has and it has not."""
    degrees = np.diff(links.indptr)
    linked = degrees > 0
    best = np.maximum.reduceat(degrees[links.indices], links.indptr[:-1][linked])
    return int(np.maximum(best - degrees[linked] - 1, 0).sum())
