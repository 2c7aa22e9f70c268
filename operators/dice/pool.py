"""The pool: the word sets that are being counted, and those that have been judged worth keeping."""

import io
from dataclasses import dataclass

import numpy as np
import polars as pl

from operators.arrays import Floats, Ints, Mask
from operators.dice.arrays import Bits, Ids, keys_of, sizes_of
from operators.dice.block import Block, lowest_bit, tally

_STORED = ("sets", "rule", "interest", "visits", "pages", "count", "word_counts", "signature", "example")
"""The stored name of each array, in their order."""


@dataclass
class SetPool:
    """Parallel arrays, with a row for each set. Counts cover the pages that a set has met since it was last reset."""

    sets: Ids
    rule: Ints
    """The rule that drew it, until it is first judged; then 0."""
    interest: Floats
    """As last judged, or minus infinity for a set that has not been found to meet `min_support`."""
    visits: Ints
    pages: Ints
    count: Ints
    word_counts: Ints
    signature: Ids
    """A hash of the pages that hold it."""
    example: Ints
    """The first page that held it: its block's number in the high half, and its place in the low."""

    @classmethod
    def of(cls, sets: Ids, rule: Ints) -> "SetPool":
        visits, pages, count, example = np.zeros((4, len(sets)), np.int64)
        word_counts, signature = np.zeros(sets.shape, np.int64), np.zeros(len(sets), np.uint64)
        return cls(sets, rule, np.full(len(sets), -np.inf), visits, pages, count, word_counts, signature, example)

    @classmethod
    def empty(cls, max_size: int) -> "SetPool":
        return cls.of(np.zeros((0, max_size), np.uint64), np.zeros(0, np.int64))

    @classmethod
    def decode(cls, data: bytes) -> "SetPool":
        rows = pl.read_ipc(data)
        return cls(*(rows[name].to_numpy(writable=True) for name in _STORED))

    def encode(self) -> memoryview:
        buffer = io.BytesIO()
        pl.DataFrame(dict(zip(_STORED, vars(self).values(), strict=True))).write_ipc(buffer, compression="lz4")
        return buffer.getbuffer()

    def __len__(self) -> int:
        return len(self.sets)

    def __getitem__(self, chosen: Mask | Ints) -> "SetPool":
        rows = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        return SetPool(*(array.take(rows, axis=0) for array in vars(self).values()))

    def __add__(self, other: "SetPool") -> "SetPool":
        return SetPool(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def distinct(self) -> "SetPool":
        """Without the sets that repeat an earlier one."""
        return self[pl.Series(keys_of(self.sets)).is_first_distinct().to_numpy()]

    def reset(self) -> "SetPool":
        """The same sets with nothing counted. They keep their interest until they are judged again."""
        fresh = SetPool.of(self.sets, self.rule)
        fresh.interest = self.interest.copy()
        return fresh

    def count_in(self, number: int, block: Block, signed: bool) -> None:
        """Add a block's pages to every set's counts."""
        rows = block.find(self.sets)
        self.visits += 1
        self.pages += block.pages
        self.word_counts += block.counts_at(rows)
        for chunk, held in block.holders(self.sets, rows):
            found = tally(held)
            first = (found > 0) & (self.count[chunk] == 0)
            self.example[chunk[first]] = number << 32 | _first_place(held, first)
            self.count[chunk] += found
            if signed:
                self.signature[chunk] += _signature(held, number)

    def measured(self, min_support: int) -> Floats:
        """The interest by the counts so far."""
        return interest(self.sets, np.where(self.count >= min_support, self.count, 0), self.word_counts, self.pages)

    def ranked(self) -> "SetPool":
        """The sets that have an interest, best first. Ties go by the words, not by which was drawn first."""
        rows = np.flatnonzero(self.interest > -np.inf)
        rows = rows[np.argsort(keys_of(self.sets)[rows])]
        return self[rows[np.argsort(-self.interest[rows], kind="stable")]]

    def bar(self, size: int, rank: int) -> float:
        """The interest that it takes to reach this rank among the sets of a size."""
        scores = self.interest[sizes_of(self.sets) == size]
        return float(np.partition(scores, -rank)[-rank]) if len(scores) >= rank else -np.inf

    def best(self, most: int) -> Ints:
        """The positions of the most interesting sets of each size, by size and then best first."""
        order = np.flatnonzero(self.interest > -np.inf)
        order = order[np.argsort(-self.interest[order], kind="stable")]
        sizes = sizes_of(self.sets)[order]
        return np.concatenate([order[sizes == size][:most] for size in range(2, self.sets.shape[1] + 1)])


def interest(sets: Ids, count: Ints, word_counts: Ints, pages: Ints | int) -> Floats:
    """log2(P(S) / the product of P(w)) / |S|. It is minus infinity where the count is 0."""
    sizes = sizes_of(sets)
    product = np.ones(len(sets))
    for words, counts in zip(sets.T, word_counts.T, strict=True):
        product *= np.where(words != 0, np.maximum(counts, 1), 1)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log2(count * np.maximum(pages, 1.0) ** (sizes - 1) / product) / sizes)


def _first_place(held: Bits, chosen: Mask) -> Ints:
    rows = np.flatnonzero(chosen)
    cells = (held != 0).argmax(axis=1)[rows]
    return np.asarray(cells * 64 + lowest_bit(held[rows, cells]))


def _signature(held: Bits, number: int) -> Ids:
    weights = np.random.default_rng(number).integers(0, 1 << 64, 2 * held.shape[1], np.uint64) | np.uint64(1)
    return np.asarray(np.einsum("ij,j->i", held.view(np.uint32), weights))
