"""The ring's rarest words that can meet `min_support`, as one index over all its pages. The best sets are of these."""

from dataclasses import dataclass

import numpy as np

from operators.arrays import Ints, ranges
from operators.dice.arrays import Ids, ids_of, starts_of
from operators.dice.block import Block
from operators.dice.ring import RingView

_GRADES = 1 << 20
_SHADE_BITS = 6
"""Words of one frequency are told apart by their ids' first bits, so that the limit can fall among them."""


@dataclass(frozen=True)
class RareWords:
    """Each block's part as it was read, since joining them is work for a worker."""

    words: list[Ids]
    counts: list[Ints]
    places: list[Ints]
    numbers: list[int]
    widths: list[int]
    page_hashes: Ids
    pages: int

    @classmethod
    def of(cls, ring: RingView, min_support: int, postings: int) -> "RareWords":
        """As many words as have about this many postings between them."""
        totals: Ints = np.zeros(0, np.int64)
        for stored in ring.blocks.values():
            words, starts = stored.vocabulary()
            grades = _grades(ring, words, min_support)
            found = np.bincount(grades[grades >= 0], np.diff(starts)[grades >= 0], len(totals))
            totals = found + np.pad(totals, (0, len(found) - len(totals)))
        limit = max(1, int(np.searchsorted(totals.cumsum(), postings, "right")))

        hashes = [ids_of(stored.pages()["key"]) for stored in ring.blocks.values()]
        rare = cls([], [], [], list(ring.blocks), list(map(len, hashes)), np.concatenate(hashes), ring.pages)
        for _, block in ring:
            grades = _grades(ring, block.words, min_support)
            rows = np.flatnonzero((grades >= 0) & (grades < limit))
            rare.words.append(block.words[rows])
            rare.counts.append(block.counts[rows])
            rare.places.append(block.places[ranges(block.starts[rows], block.counts[rows])])
        return rare

    def block(self) -> Block:
        """The blocks' places follow each other."""
        parts = zip(self.words, self.counts, self.places, self.widths, strict=True)
        blocks = [Block(words, starts_of(counts), places, width, width) for words, counts, places, width in parts]
        return Block.joined(blocks)[0]

    def examples(self, places: Ints) -> Ints:
        """Places of the joined block, in the form of `SetPool.example`."""
        starts = starts_of(np.array(self.widths))
        part = np.searchsorted(starts, places, "right") - 1
        return np.asarray(np.array(self.numbers)[part] << 32 | places - starts[part])


def _grades(ring: RingView, words: Ids, min_support: int) -> Ints:
    """Numbers that rise with the words' frequency, and are negative under `min_support`."""
    shades = (words >> np.uint64(64 - _SHADE_BITS)).view(np.int64)
    return np.minimum((ring.frequencies.of(words) - min_support << _SHADE_BITS) + shades, _GRADES)
