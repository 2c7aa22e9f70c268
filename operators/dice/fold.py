"""Folding. Words that share their pages form a clique, and one of its many subsets can stand for it."""

import numpy as np
import polars as pl

from operators.dice.arrays import Ids, Ints, Mask, ranks_in_runs, sizes_of, spans, starts_of
from operators.dice.pool import Pool

SAMPLE = 64
"""Sets on more pages than this are compared by a sample of so many."""

SAME_PAGES = 0.7
"""Two sets are of one clique if they share this much of the pages of each."""
_SAME_PAGES_WITH_A_SHARED_WORD = 0.5
_SETS_A_WORD = 12


def varied(ranked: Pool) -> Mask:
    """Which of these sets, best first, the pool should keep so that no clique floods it.

    Of a size it keeps one set for the same pages, and a word's best few sets.
    """
    sizes = sizes_of(ranked.sets).astype(np.uint64)
    keep = pl.Series(ranked.signature + sizes).is_first_distinct().to_numpy(writable=True)
    owner, column = np.nonzero(ranked.sets * keep[:, None])
    uses = pl.DataFrame({"word": ranked.sets[owner, column] + sizes[owner]})
    earlier = uses.select(pl.int_range(pl.len()).over("word")).to_series().to_numpy()
    keep[owner[earlier >= _SETS_A_WORD]] = False
    return keep


def sampled(samples: Ids) -> Ids:
    """The first `SAMPLE` pages of each set, from values with a set in the high half and a page's hash in the low."""
    samples = np.sort(samples)
    return samples[ranks_in_runs(samples >> np.uint64(32)) < SAMPLE]


def leaders(sets: Ids, samples: Ids, order: Ints, most: int) -> Ints:
    """Going through the sets in this order, those that no earlier leader stands for; `most` of each size at most."""
    owners = (samples >> np.uint64(32)).astype(np.int64)
    _, pages = np.unique(samples.astype(np.uint32), return_inverse=True)
    lengths, crowds = np.bincount(owners, minlength=len(sets)), np.bincount(pages)
    own_starts, page_starts, by_page = starts_of(lengths), starts_of(crowds), owners[np.argsort(pages)]
    sizes, is_folded = sizes_of(sets), np.zeros(len(sets), bool)
    chosen, room = [], np.full(sets.shape[1] + 1, most)
    for leader in order.tolist():
        if is_folded[leader] or not room[sizes[leader]]:
            continue
        chosen.append(leader)
        room[sizes[leader]] -= 1
        own = pages[own_starts[leader] : own_starts[leader + 1]]
        shared = np.bincount(by_page[spans(page_starts[own], crowds[own])])
        near = np.flatnonzero(shared >= _SAME_PAGES_WITH_A_SHARED_WORD * len(own))
        overlap = shared[near] / np.maximum(lengths[near], len(own))
        has_word = (sets[near, :, None] == sets[leader, : sizes[leader]]).any(axis=(1, 2))
        is_folded[near[overlap >= np.where(has_word, _SAME_PAGES_WITH_A_SHARED_WORD, SAME_PAGES)]] = True
    return np.array(chosen, np.int64)


def rough_leaders(pool: Pool, most: int) -> Ints:
    """Like `leaders`, from what the pool knows: a set folds into one with the same pages or with half of its words."""
    order = pool.best(3 * most)
    order = order[np.argsort(-pool.interest[order], kind="stable")]
    signatures: set[int] = set()
    shown: set[int] = set()
    chosen = []
    for position, ids, signature in zip(order, pool.sets[order].tolist(), pool.signature[order].tolist(), strict=True):
        words = set(ids) - {0}
        if signature not in signatures and 2 * len(words & shown) < len(words):
            chosen.append(position)
            shown |= words
        signatures.add(signature)
    return np.array(chosen, np.int64)
