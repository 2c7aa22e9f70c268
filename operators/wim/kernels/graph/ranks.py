"""PageRank and HITS, by power iteration."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from operator import iadd

import numpy as np
from scipy.sparse import csr_array

from operators.arrays import Floats, chunks

TOLERANCE = 1e-10
MOST_ITERATIONS = 10_000
_SMALLEST_PART = 100_000  # links worth a thread

log = logging.getLogger("flow.operators")


def pagerank(links: csr_array, damping: float = 0.85, iterations: int | None = None) -> Floats:
    """Ranks that sum to 1. The rank of nodes without links is spread evenly."""
    size, outgoing = links.shape[0], links.sum(axis=1)
    share = np.divide(damping, outgoing, out=np.zeros(size), where=outgoing > 0)
    # Two halves, however many cores there are, so that the rounding is the same on every machine.
    parts = [
        (rows, links[rows].T) for rows in chunks(np.diff(links.indptr), max(links.nnz * 51 // 100, _SMALLEST_PART))
    ]

    def step(ranks: Floats) -> Floats:
        given = ranks * share
        followed: Floats = reduce(iadd, pool.map(lambda part: part[1] @ given[part[0]], parts))
        followed += (1 - followed.sum()) / size
        return followed

    with ThreadPoolExecutor(len(parts)) as pool:
        return _iterate(step, size, iterations)


def authorities(links: csr_array, iterations: int | None = None) -> Floats:
    """HITS authority scores that sum to 1, starting from equal hubs."""
    return _scaled(links.T @ hubs(links, iterations - 1 if iterations else None))


def hubs(links: csr_array, iterations: int | None = None) -> Floats:
    """HITS hub scores that sum to 1."""
    return _iterate(lambda scores: _scaled(links @ _scaled(links.T @ scores)), links.shape[0], iterations)


def _scaled(scores: Floats) -> Floats:
    total = scores.sum()
    return scores / total if total else np.full(len(scores), 1 / len(scores))


def _iterate(step: Callable[[Floats], Floats], size: int, iterations: int | None) -> Floats:
    scores = np.full(size, 1 / size)
    for _ in range(MOST_ITERATIONS if iterations is None else iterations):
        before, scores = scores, step(scores)
        if iterations is None and np.abs(scores - before).sum() < TOLERANCE:
            return scores
    if iterations is None:
        log.warning("the scores were still changing after %s iterations, and are given as they stood", MOST_ITERATIONS)
    return scores
