"""How many pages of the ring hold each word, in memory that does not grow with the vocabulary."""

import numpy as np

from operators.arrays import Ints
from operators.dice.arrays import Ids

_BITS = 21


class Frequencies:
    """A count-min sketch: never too low, and seldom too high. It steers the search, and nothing reported is from it."""

    def __init__(self) -> None:
        self._cells = np.zeros((2, 1 << _BITS), np.int32)

    @classmethod
    def knowing(cls, words: Ids, counts: Ints) -> "Frequencies":
        """A sketch that gives the same counts for these words as the one that they came from."""
        sketch = cls()
        for cells, at in zip(sketch._cells, _positions(words), strict=True):
            np.maximum.at(cells, at, counts.astype(np.int32))
        return sketch

    def add(self, words: Ids, counts: Ints) -> None:
        for cells, at in zip(self._cells, _positions(words), strict=True):
            np.add.at(cells, at, counts.astype(np.int32))

    def of(self, words: Ids) -> Ints:
        first, second = _positions(words)
        return np.asarray(np.minimum(self._cells[0][first], self._cells[1][second]), np.int64)


def _positions(words: Ids) -> tuple[Ints, Ints]:
    signed, mask = words.view(np.int64), (1 << _BITS) - 1
    return signed >> (64 - _BITS) & mask, signed & mask
