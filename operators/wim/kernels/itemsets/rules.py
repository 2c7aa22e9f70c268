"""Rules from frequent itemsets and sequences."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from operators.arrays import Floats, Ints, Mask, owners, ranges
from operators.text.word_hashes import Hashes, mix
from operators.wim.kernels.itemsets.patterns import Patterns

_SPLITS_AT_ONCE = 1 << 20
_SLACK = 1e-12  # a confidence that equals the minimum passes, however the two were rounded


@dataclass(frozen=True)
class Rules:
    """Rules of one size, in order. Each row has its left side first."""

    items: Ints
    lefts: Ints
    """How many items are on the left."""
    support: Ints
    confidence: Floats

    @cached_property
    def link_counts(self) -> Ints:
        return np.asarray(self.lefts * (self.items.shape[1] - self.lefts))

    def links(self, rows: slice) -> tuple[Ints, Ints, Ints]:
        """For each link, its rule's row and the columns of its start and its end."""
        counts = self.link_counts[rows]
        rule = owners(counts) + rows.start
        starts, ends = np.divmod(ranges(np.zeros_like(counts), counts), self.items.shape[1] - self.lefts[rule])
        return rule, starts, ends + self.lefts[rule]


def association_rules(itemsets: list[Patterns], confidence: float) -> Iterator[Rules]:
    """Every split of an itemset into two sides that reaches the confidence, by size, left side, then right side."""
    if len(itemsets) < 2:
        return
    keys = np.concatenate([_item_keys(level.items).sum(axis=1) for level in itemsets])
    order = np.argsort(keys)
    keys, support = keys[order], np.concatenate([level.support for level in itemsets])[order]
    for level in itemsets[1:]:
        on_left = (np.arange(1, 2**level.size - 1)[:, None] >> np.arange(level.size) & 1).astype(bool)
        found, step = [], max(_SPLITS_AT_ONCE >> level.size, 1)
        for first in range(0, len(level.support), step):
            left_keys = _item_keys(level.items[first : first + step]) @ on_left.T.astype(np.uint64)
            shares = level.support[first : first + step, None] / support[np.searchsorted(keys, left_keys)]
            rows, splits = np.nonzero(shares >= confidence - _SLACK)
            found.append((rows + first, splits, shares[rows, splits]))
        rows, splits, shares = map(np.concatenate, zip(*found, strict=True))
        yield _ordered(level.items[rows], on_left[splits], level.support[rows], shares)


def sequential_rules(sequences: list[Patterns], confidence: float) -> Iterator[Rules]:
    """Each sequence's last item, given those before it."""
    for shorter, level in pairwise(sequences):
        shares = level.support / shorter.support[np.searchsorted(_rows(shorter.items), _rows(level.items[:, :-1]))]
        kept = shares >= confidence - _SLACK
        yield Rules(level.items[kept], np.full(kept.sum(), shorter.size), level.support[kept], shares[kept])


def _ordered(items: Ints, on_left: Mask, support: Ints, confidence: Floats) -> Rules:
    items = np.take_along_axis(items, np.argsort(~on_left, axis=1, kind="stable"), axis=1)
    lefts = on_left.sum(axis=1)
    left_side = np.where(np.arange(items.shape[1]) < lefts[:, None], items.astype(np.int32), -1)
    order = np.lexsort([*items.T[::-1], *left_side.T[::-1]])
    return Rules(items[order], lefts[order], support[order], confidence[order])


def _item_keys(items: Ints) -> Hashes:
    """Random numbers, whose sum stands for a set of items."""
    return mix(items.astype(np.uint64) + np.uint64(1))


def _rows(items: Ints) -> Ints:
    """Each row as one value that sorts as the row does."""
    return np.ascontiguousarray(items, ">u4").view(f"V{4 * items.shape[1]}").ravel()
