"""Frequent sequences, with gaps and repeats, by PrefixSpan on many prefixes at once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from operators.arrays import Ints, chunks, owners, ranges, renumber, run_starts
from operators.wim.kernels.itemsets.patterns import Patterns, Transactions, narrowed

_ENTRIES_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class _Log:
    items: Ints
    ends: Ints
    """For each entry, the place after its transaction's last."""
    previous: Ints
    """For each entry, the place of the same item's last entry before it, or -1."""


@dataclass(frozen=True)
class _Prefixes:
    """Sequences of one size, and what is left of each transaction after the earliest match of each."""

    items: Ints
    support: Ints
    firsts: Ints
    lengths: Ints


def frequent_sequences(transactions: Transactions, least: int) -> Iterator[Patterns]:
    """Every sequence that at least `least` transactions hold, once."""
    common = np.bincount(transactions.items)[transactions.items] >= least
    items = narrowed(transactions.items[common])
    firsts = np.flatnonzero(run_starts(transactions.owners[common]))
    lengths = np.diff(firsts, append=len(items))
    order = np.argsort(items, kind="stable")
    previous = np.empty_like(order)
    previous[order] = np.where(run_starts(items[order]), -1, np.roll(order, 1))
    log = _Log(items, np.repeat(firsts + lengths, lengths), previous)

    # A stack in place of recursion: a session may repeat one click thousands of times.
    stack = [_extend(log, _Prefixes(np.zeros((1, 0), items.dtype), np.array([len(firsts)]), firsts, lengths), least)]
    while stack and len(items):
        if longer := next(stack[-1], None):
            yield Patterns(longer.items, longer.support)
            stack.append(_extend(log, longer, least))
        else:
            stack.pop()


def _extend(log: _Log, prefixes: _Prefixes, least: int) -> Iterator[_Prefixes]:
    bounds = np.concatenate([[0], np.cumsum(prefixes.support)])
    costs = np.add.reduceat(prefixes.lengths, bounds[:-1])
    for rows in chunks(costs, _ENTRIES_AT_ONCE):
        span = slice(bounds[rows.start], bounds[rows.stop])
        places = ranges(prefixes.firsts[span], prefixes.lengths[span])
        earliest = log.previous[places] < np.repeat(prefixes.firsts[span], prefixes.lengths[span])
        places, parents = places[earliest], owners(costs[rows])[earliest] + rows.start
        base = int(log.items[places].max(initial=0)) + 1
        codes, code_of = renumber(parents * base + log.items[places])
        support = np.bincount(code_of)
        if (frequent := support >= least).any():
            kept = frequent[code_of]
            places = places[kept][np.argsort(code_of[kept], kind="stable")]
            parents, lasts = np.divmod(codes[frequent], base)
            items = np.column_stack([prefixes.items[parents], lasts.astype(log.items.dtype)])
            yield _Prefixes(items, support[frequent], places + 1, log.ends[places] - places - 1)
