"""What the rules draw from: the interesting sets, and the words and pages of the block being visited."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from operators.dice.arrays import Bits, Floats, Ids, Ints, Random, below, sizes_of, starts_of
from operators.dice.block import Block
from operators.dice.pool import Pool

_RARE_POSTINGS = 300_000


@dataclass(frozen=True)
class PageWords:
    """Which of some chosen words each page of a block holds. A word is known here by its position in `ids`."""

    ids: Ids
    frequencies: Ints
    bitmaps: Bits
    words: Ints
    """Page after page, and within a page in the order of `ids`."""
    starts: Ints

    @classmethod
    def of(cls, block: Block, rows: Ints, frequencies: Ints) -> "PageWords":
        places = block.places_of(rows)
        words = np.sort(places << 32 | np.repeat(np.arange(len(rows)), block.counts[rows])) & 0xFFFFFFFF
        starts = starts_of(np.bincount(places, minlength=block.width))
        return cls(block.words[rows], frequencies[rows], block.bitmaps(rows), words, starts)

    def drawn(self, random: Random, places: Ints, skew: int) -> Ints:
        """A word of each of these pages, or any word for a page that has none."""
        starts = self.starts[places]
        return self.words.take(starts + below(random, self.starts[places + 1] - starts, skew), mode="clip")

    def holds(self, words: Ints, places: Ints) -> Ints:
        cells = self.bitmaps.ravel()[words * self.bitmaps.shape[1] + (places >> 6)]
        return cells.view(np.int64) >> (places & 63) & 1


@dataclass(frozen=True)
class Material:
    random: Random
    block: Block
    frequencies: Ints
    """The pages of the whole ring that hold each of the block's words."""
    pages: int
    min_support: int
    interesting: Pool
    """By size, and then best first."""
    bars: Floats
    """By size, the interest that a set needs to stay in the pool."""
    room: int
    """How many sets all the rules together may draw."""

    @cached_property
    def rare(self) -> PageWords:
        """The rarest of the usable words, rarest first."""
        rows = self.usable[np.argsort(self.frequencies[self.usable], kind="stable")]
        most = np.searchsorted(np.cumsum(self.block.counts[rows]), _RARE_POSTINGS) + 1
        return PageWords.of(self.block, rows[:most], self.frequencies)

    @property
    def max_size(self) -> int:
        return len(self.bars) - 1

    @cached_property
    def usable(self) -> Ints:
        """The rows of the block's words that can be in a set that meets `min_support`."""
        return np.flatnonzero((self.frequencies >= self.min_support) & (self.block.counts > 0))

    @cached_property
    def sizes(self) -> Ints:
        return sizes_of(self.interesting.sets)

    def random_words(self, count: int) -> Ids:
        return self.block.words[self.random.choice(self.usable, count)]

    def sample(self, count: int, sizes: range) -> Ints:
        """The positions of some interesting sets, the better ones more often. There are none if no size has any."""
        edges = np.searchsorted(self.sizes, [*sizes, sizes.stop])
        lengths = np.diff(edges)
        if not lengths.any():
            return np.zeros(0, np.int64)
        size = self.random.choice(np.flatnonzero(lengths), count)
        return np.asarray(edges[size] + below(self.random, lengths[size], skew=2))

    def interesting_words(self, count: int, sizes: range) -> Ids:
        chosen = self.sample(count, sizes)
        return self.interesting.sets[chosen, below(self.random, self.sizes[chosen])]
