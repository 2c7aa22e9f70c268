"""k-means from k-means++ starts, and k-medians for the Manhattan distance."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from operators.arrays import Floats, Ints

MOST_ITERATIONS = 300
_ROUGHLY = 1e-4
"""A restart stops once a step gains less than this share of its cost. Only the best one then runs to the end."""
_DISTANCES_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class _Clustering:
    labels: Ints
    costs: Floats
    """Each point's distance from its centre, squared if it is Euclidean."""


def cluster(points: Floats, k: int, manhattan: bool, restarts: int, seed: int) -> Ints:
    """Each point's cluster, numbered from 1 by first appearance. There must be k distinct points."""
    random = np.random.default_rng(seed)
    metric = "cityblock" if manhattan else "sqeuclidean"
    starts = (_assign(points, _spread(points, k, metric, random), metric) for _ in range(restarts))
    tries = (_settle(points, start, k, metric, _ROUGHLY) for start in starts)
    best = _settle(points, min(tries, key=lambda clustering: clustering.costs.sum()), k, metric, 0)
    _, firsts, labels = np.unique(best.labels, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[labels] + 1


def _spread(points: Floats, k: int, metric: str, random: np.random.Generator) -> Floats:
    """Greedy k-means++: each centre is the best of a few points, drawn in proportion to their cost so far."""
    chosen = [random.integers(len(points))]
    costs = cdist(points[chosen], points, metric)[0]
    for _ in range(k - 1):
        drawn = random.choice(len(points), 2 + int(math.log(k)), p=costs / costs.sum() if costs.any() else None)
        outcomes = np.minimum(costs, cdist(points[drawn], points, metric))
        best = outcomes.sum(axis=1).argmin()
        chosen.append(drawn[best])
        costs = outcomes[best]
    return points[chosen]


def _settle(points: Floats, clustering: _Clustering, k: int, metric: str, least_gain: float) -> _Clustering:
    for _ in range(MOST_ITERATIONS):
        before = clustering
        clustering = _assign(points, _centres(points, before, k, metric), metric)
        gains_little = clustering.costs.sum() > before.costs.sum() * (1 - least_gain)
        if gains_little or np.array_equal(before.labels, clustering.labels):
            break
    return clustering


def _assign(points: Floats, centres: Floats, metric: str) -> _Clustering:
    labels, costs = np.empty(len(points), np.int64), np.empty(len(points))
    step = max(_DISTANCES_AT_ONCE // len(centres), 1)
    for first in range(0, len(points), step):
        distances = cdist(points[first : first + step], centres, metric)
        nearest = labels[first : first + step] = distances.argmin(axis=1)
        costs[first : first + step] = distances[np.arange(len(nearest)), nearest]
    return _Clustering(labels, costs)


def _centres(points: Floats, clustering: _Clustering, k: int, metric: str) -> Floats:
    """A cluster that has lost all its points starts again from one of the worst served."""
    sizes = np.bincount(clustering.labels, minlength=k)
    if metric == "cityblock":
        members = np.split(points[np.argsort(clustering.labels)], np.cumsum(sizes)[:-1])
        centres = np.array([np.median(each, axis=0) if len(each) else points[0] for each in members])
    else:
        sums = [np.bincount(clustering.labels, column, minlength=k) for column in points.T]
        centres = np.stack(sums, axis=1) / np.maximum(sizes, 1)[:, None]
    if empty := np.count_nonzero(sizes == 0):
        centres[sizes == 0] = points[np.argsort(clustering.costs)[-empty:]]
    return centres
