"""How many pages of the ring hold each word, in memory that does not grow with the vocabulary."""

import numpy as np

from operators.dice.arrays import Ids, Ints

_BITS = 21


class Frequencies:
    """A count-min sketch: never too low, and seldom too high. It steers the search, and nothing reported is from it."""

    def __init__(self) -> None:
        self._cells = np.zeros((2, 1 << _BITS), np.int32)

    def add(self, words: Ids, counts: Ints) -> None:
        for cells, at in zip(self._cells, _positions(words), strict=True):
            np.add.at(cells, at, counts.astype(np.int32))

    def of(self, words: Ids) -> Ints:
        first, second = _positions(words)
        return np.asarray(np.minimum(self._cells[0][first], self._cells[1][second]), np.int64)


def _positions(words: Ids) -> tuple[Ints, Ints]:
    signed, mask = words.view(np.int64), (1 << _BITS) - 1
    return signed >> (64 - _BITS) & mask, signed & mask
