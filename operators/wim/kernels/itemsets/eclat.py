"""Frequent itemsets, by Eclat on bit sets.

An itemset grows from its rarest item, and its bit set spans only that item's transactions, so sparse data has short
ones too. Thousands of itemsets grow in each step, depth first, which bounds the memory.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from operators.arrays import Ints, chunks, owners, ranges, renumber, run_starts
from operators.wim.kernels.itemsets.patterns import Patterns, Transactions, narrowed

_ENTRIES_AT_ONCE = 1 << 17
_WORDS_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class _Level:
    """Itemsets of one size. Those that differ only in their last item are together, and have one parent."""

    items: Ints
    parents: Ints
    bits: NDArray[np.uint64]


def frequent_itemsets(transactions: Transactions, least: int) -> Iterator[Patterns]:
    """Every itemset in at least `least` transactions, once, with its items in order."""
    entries = np.sort(transactions.owners.astype(np.int64) << 32 | transactions.items)
    entries = entries[run_starts(entries)]
    items = entries & 0xFFFFFFFF
    support = np.bincount(items)
    by_rarity = narrowed(np.argsort(support, kind="stable")[np.count_nonzero(support < least) :])
    yield Patterns(by_rarity[:, None], support[by_rarity])

    rank = np.zeros(len(support), np.int64)
    rank[by_rarity] = np.arange(len(by_rarity))
    entries = np.sort((entries - items + rank[items])[support[items] >= least])
    for found in _grow_all(Transactions(entries >> 32, narrowed(entries & 0xFFFFFFFF)), least):
        yield Patterns(np.sort(by_rarity.take(found.items), axis=1), found.support)


def _grow_all(ranked: Transactions, least: int) -> Iterator[Patterns]:
    """Items are numbered from the rarest, and each transaction is sorted."""
    support = np.bincount(ranked.items)
    bounds = np.concatenate([[0], np.cumsum(support)])
    occurrences = np.argsort(ranked.items, kind="stable")
    following = _following(ranked.owners)[occurrences]
    for firsts in chunks(np.add.reduceat(following, bounds[:-1]), _ENTRIES_AT_ONCE):
        span = slice(bounds[firsts.start], bounds[firsts.stop])
        counts = following[span]
        seconds = ranked.items[ranges(occurrences[span] + 1, counts)]
        codes = np.repeat(ranked.items[occurrences[span]].astype(np.int64) * len(support), counts) + seconds
        positions = np.repeat(ranges(np.zeros_like(support[firsts]), support[firsts]), counts)
        pairs, pair_of = renumber(codes)
        pair_support = np.bincount(pair_of)
        frequent = pair_support >= least
        items = np.stack(np.divmod(pairs[frequent], len(support)), axis=1).astype(ranked.items.dtype)
        yield Patterns(items, pair_support[frequent])

        kept = frequent[pair_of]
        bits = _bit_sets((np.cumsum(frequent) - 1)[pair_of[kept]], positions[kept])
        yield from _grow(_Level(items, items[:, 0], bits), least)


def _bit_sets(rows: Ints, positions: Ints) -> NDArray[np.uint64]:
    height, width = int(rows.max(initial=-1)) + 1, int(positions.max(initial=0)) // 64 + 1
    bits = np.zeros(height * width, np.uint64)
    np.add.at(bits, rows * width + (positions >> 6), np.uint64(1) << (positions & 63).astype(np.uint64))
    return bits.reshape(height, width)


def _grow(level: _Level, least: int) -> Iterator[Patterns]:
    siblings = _following(level.parents)
    for rows in chunks(siblings, _WORDS_AT_ONCE // level.bits.shape[1]):
        numbers = np.arange(rows.start, rows.stop)
        left, right = numbers[owners(siblings[rows])], ranges(numbers + 1, siblings[rows])
        bits = level.bits.take(left, axis=0)
        bits &= level.bits.take(right, axis=0)
        support = np.einsum("ij->i", np.bitwise_count(bits), dtype=np.uint32)
        if len(kept := np.flatnonzero(support >= least)):
            items = np.column_stack([level.items.take(left[kept], axis=0), level.items[right[kept], -1]])
            yield Patterns(items, support[kept])
            yield from _grow(_Level(items, left[kept], bits.take(kept, axis=0)), least)


def _following(groups: Ints) -> Ints:
    """For each element of a sorted array, how many equal ones come after it."""
    firsts = np.flatnonzero(run_starts(groups))
    sizes = np.diff(firsts, append=len(groups))
    return np.repeat(firsts + sizes - 1, sizes) - np.arange(len(groups))
