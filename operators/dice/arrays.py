"""The kinds of array that DICE works on, and operations on runs of unequal length."""

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.uint64]
"""Word ids. A table of word sets has a row for each set, filled up at its end with zeros."""
Bits = NDArray[np.uint64]
"""Bitmaps, a row each, with a bit for each page of a block."""
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Random = np.random.Generator


def sizes_of(sets: Ids) -> Ints:
    return np.asarray(sum(column != 0 for column in sets.T), np.int64)


def keys_of(sets: Ids) -> Ids:
    """A hash of each set. Ids are hashes already, so their sum is one that ignores the order."""
    return np.asarray(sum(sets.T), np.uint64)


def starts_of(lengths: Ints) -> Ints:
    """Where each run starts if they are laid end to end, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths)])


def spans(starts: Ints, lengths: Ints) -> Ints:
    """The positions of all these runs, laid end to end."""
    packed = starts_of(lengths)
    return np.repeat(starts - packed[:-1], lengths) + np.arange(packed[-1])


def ranks_in_runs(ordered: Ints | Ids) -> Ints:
    """For each value of a sorted array, how many equal ones stand before it."""
    positions = np.arange(len(ordered))
    opens = np.concatenate([[True], ordered[1:] != ordered[:-1]])[: len(ordered)]
    return positions - np.maximum.accumulate(np.where(opens, positions, 0))


def below(random: Random, limits: Ints, skew: int = 1) -> Ints:
    """A random position under each limit. A skew above 1 favours the early ones."""
    return (random.random(limits.shape) ** skew * limits).astype(np.int64)
