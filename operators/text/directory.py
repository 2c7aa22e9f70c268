"""Finding hashes in an ascending array of them. They are evenly spread, so their first bits nearly give the place."""

import numpy as np

from operators.arrays import Ints
from operators.text.word_hashes import Hashes

_STEPS = 8
"""Hashes that are further than this from their expected place are found by bisection."""


class HashDirectory:
    def __init__(self, hashes: Hashes) -> None:
        bits = len(hashes).bit_length() + 1
        self._shift = np.uint64(64 - bits)
        counts = np.bincount((hashes >> self._shift).view(np.int64), minlength=1 << bits)
        self._first = (np.cumsum(counts) - counts).astype(np.int32)
        self._hashes = np.append(hashes, np.iinfo(np.uint64).max)

    def find(self, hashes: Hashes) -> Ints:
        """The place of each, or -1."""
        wanted = hashes.ravel()
        places = self._first[(wanted >> self._shift).view(np.int64)].astype(np.int64)
        behind = np.flatnonzero(self._hashes[places] < wanted)
        for _ in range(_STEPS):
            places[behind] += 1
            behind = behind[self._hashes[places[behind]] < wanted[behind]]
        places[behind] = np.searchsorted(self._hashes, wanted[behind])
        is_found = (self._hashes[places] == wanted) & (places < len(self._hashes) - 1)
        return np.where(is_found, places, -1).reshape(hashes.shape)
