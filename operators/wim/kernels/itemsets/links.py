"""Mines patterns within a limit, and numbers them as links between items."""

from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np
import polars as pl

from operators.arrays import chunks
from operators.wim.kernels.itemsets.eclat import frequent_itemsets
from operators.wim.kernels.itemsets.patterns import Patterns, Transactions, by_size
from operators.wim.kernels.itemsets.rules import Rules, association_rules, sequential_rules
from operators.wim.kernels.itemsets.sequences import frequent_sequences
from operators.wim.kernels.link_limit import check_links

Kind = Literal["itemsets", "rules", "sequential"]

_LINKS_AT_ONCE = 400_000
_MEND = "raise min_support"


def mine(transactions: Transactions, kind: Kind, least: int, confidence: float, limit: int) -> Iterator[pl.DataFrame]:
    """Batches of links, in order of their `rule`. `start` and `end` are the items' numbers."""
    if not len(transactions.items):
        return iter(())
    miner = frequent_sequences if kind == "sequential" else frequent_itemsets
    patterns = by_size(_within(limit, kind, miner(transactions, least)))
    if kind == "itemsets":
        return _itemset_links(patterns)
    rules = sequential_rules(patterns, confidence) if kind == "sequential" else association_rules(patterns, confidence)
    return _rule_links(rules, limit)


def _within(limit: int, kind: Kind, found: Iterable[Patterns]) -> Iterator[Patterns]:
    """Every part of a frequent itemset is frequent, so one large itemset is enough to refuse at once."""
    total = 0
    for patterns in found:
        size = patterns.size
        if kind == "itemsets":
            each, with_parts = size, size * 2 ** (size - 1)
        elif kind == "rules":
            each, with_parts = 2**size - 2, 3**size - 2 ** (size + 1) + 1
        else:
            each, with_parts = size - 1, 0
        total += each * len(patterns.support)
        check_links(max(total, with_parts) if len(patterns.support) else 0, limit, _MEND)
        yield patterns


def _itemset_links(itemsets: list[Patterns]) -> Iterator[pl.DataFrame]:
    number = 1
    for level in itemsets:
        step = _LINKS_AT_ONCE // level.size
        for first in range(0, len(level.support), step):
            items, support = level.items[first : first + step], level.support[first : first + step].astype(np.int64)
            columns = {"start": items[:, 0], "rule": np.arange(number, number + len(items)), "support": support}
            yield pl.DataFrame(
                {"end": items.ravel(), **{name: each.repeat(level.size) for name, each in columns.items()}}
            )
            number += len(items)


def _rule_links(levels: Iterable[Rules], limit: int) -> Iterator[pl.DataFrame]:
    number, total = 1, 0
    for rules in levels:
        total += int(rules.link_counts.sum())
        check_links(total, limit, f"{_MEND} or min_confidence")
        for rows in chunks(rules.link_counts, _LINKS_AT_ONCE):
            rule, left, right = rules.links(rows)
            ends = {"start": rules.items[rule, left], "end": rules.items[rule, right], "pos": left}
            labels = {"support": rules.support[rule].astype(np.int64), "confidence": rules.confidence[rule]}
            yield pl.DataFrame({**ends, "rule": rule + number, **labels})
        number += len(rules.support)
