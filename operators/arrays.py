"""Whole-array forms of the loops that the mining kernels would otherwise run in Python."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


def ranges(firsts: Ints, counts: Ints) -> Ints:
    """The runs first, first + 1, ... of each count, one after another."""
    ends = np.cumsum(counts, dtype=np.int64)
    numbers = np.repeat(firsts - ends + counts, counts)
    numbers += np.arange(len(numbers))
    return numbers


def owners(counts: Ints) -> Ints:
    """For each element of `ranges`, the number of its run."""
    return np.repeat(np.arange(len(counts)), counts)


def chunks(costs: Ints, budget: int) -> Iterator[slice]:
    """Consecutive slices that each cost at most the budget, or else hold one element."""
    spent = np.cumsum(costs, dtype=np.int64)
    first = 0
    while first < len(costs):
        last = max(int(np.searchsorted(spent, spent[first] - costs[first] + budget, "right")), first + 1)
        yield slice(first, last)
        first = last


def renumber(values: Ints) -> tuple[Ints, Ints]:
    """The distinct values in order, and each value's place among them."""
    if not len(values) or int(values.max()) - int(values.min()) > 8 * len(values):
        return np.unique(values, return_inverse=True)
    lowest = values.min()
    offsets = values - lowest
    present = np.zeros(offsets.max() + 1, bool)
    present[offsets] = True
    distinct = np.flatnonzero(present)
    places = np.empty(len(present), np.int32)
    places[distinct] = np.arange(len(distinct))
    return distinct + lowest, places[offsets]


def find(ordered: Ints, values: Ints) -> tuple[Ints, Mask]:
    """Each value's place in a sorted array, and whether it is there at all."""
    if not len(ordered):
        return np.zeros(len(values), np.int64), np.zeros(len(values), bool)
    places = np.minimum(np.searchsorted(ordered, values), len(ordered) - 1)
    return places, ordered[places] == values


def run_starts(values: NDArray[Any]) -> Mask:
    """Where a value differs from the one before it."""
    starts = np.ones(len(values), bool)
    starts[1:] = values[1:] != values[:-1]
    return starts
