"""Which of a query's keys to look up: prefix filtering, in one form for every method.

If a query's commonest terms cannot reach the threshold by themselves, every match also has one of its other terms.
The common ones, whose postings are long, can then be skipped without losing a match.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from operators.arrays import Floats, Ints, Mask, owners
from operators.wim.kernels.text.bags import sizes_of
from operators.wim.kernels.text.index import tfidf_weight
from operators.wim.kernels.text.scoring import K1, Scoring

_MARGIN = 1e-4  # covers rounding in the running sums
_GENEROSITY = 16
"""Up to this many times the fewest postings are read, as a fuller product leaves fewer pairs to verify."""


@dataclass(frozen=True)
class Probes:
    keys: Ints
    """The rows of the postings that are needed."""
    weights: csr_array
    """A row for each query, and a column for each of `keys`."""
    missing: Floats
    """For each query, the most that the terms left out could add to a dot product."""


def choose_probes(scoring: Scoring, queries: csr_array) -> Probes:
    """`queries` holds band keys if the measure is banded, and weighed bags otherwise."""
    measure, height = scoring.measure, queries.shape[0]
    keys, frequency = scoring.index.look_up(queries.indices)
    query, used = owners(sizes_of(queries)), frequency > 0
    missing = np.full(height, np.inf if measure.banded else 0.0)
    if measure.threshold and not measure.banded and measure.method != "total":
        order = np.argsort(query << 32 | (0xFFFFFFFF - frequency), kind="stable")
        bounds = _bounds(scoring, queries.data[order], frequency[order], queries.indptr) + _MARGIN
        needed = measure.threshold * (1 if measure.weighted else sizes_of(queries)[query])
        skipped = _worth_skipping(bounds < needed, frequency[order], queries.indptr)
        np.maximum.at(missing, query[skipped], bounds[skipped])
        used[order[skipped]] = False
    keys, columns = np.unique(keys[used], return_inverse=True)
    weights = queries.data[used] if measure.weighted else np.ones(len(columns))
    return Probes(keys, csr_array((weights, (query[used], columns)), shape=(height, len(keys))), missing)


def _bounds(scoring: Scoring, weights: Floats, frequency: Ints, rows: Ints) -> Floats:
    """The most that each term and those before it in its query can add to a dot product."""
    if scoring.measure.method == "tfidf":
        return np.sqrt(_running((weights / tfidf_weight(frequency, len(scoring.documents))) ** 2, rows))
    return _running(weights * (K1 + 1) if scoring.measure.method == "bm25" else np.ones(len(weights)), rows)


def _worth_skipping(skippable: Mask, frequency: Ints, rows: Ints) -> Mask:
    sizes = np.diff(rows)
    query = owners(sizes)
    fewest = np.bincount(query, frequency * ~skippable, len(sizes))
    from_here = np.bincount(query, frequency)[query] - _running(frequency.astype(np.float64), rows) + frequency
    return skippable & (from_here > _GENEROSITY * (fewest + sizes)[query])


def _running(values: Floats, rows: Ints) -> Floats:
    """Running sums that start again with each row."""
    sums = np.concatenate([[0], np.cumsum(values)])
    return np.asarray(sums[1:] - np.repeat(sums[rows[:-1]], np.diff(rows)))
