"""The careful method: trafilatura suggests the content, and a small model then judges each block of the page.

The model is a logistic regression. `python -m benchmarks.pages fit` makes its weights.
"""

import json
import warnings
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from selectolax.lexbor import LexborNode

from operators.pages.content.block_tree import BlockTree, Numbers
from operators.pages.content.features import features_of
from operators.pages.content.outline import Element, TextBlock, outline_of
from operators.pages.content.parts import AROUND_CONTENT
from operators.pages.content.quick import quick_text

with warnings.catch_warnings(action="ignore"):  # its downloader, which is not used, asks for a library for proxies
    import trafilatura

Flags = NDArray[np.bool_]

WEIGHTS = Path(__file__).with_name("weights.json")

_ITEMS = frozenset({"li", "td", "th", "dt", "dd"})
_GROUPS = frozenset({"ul", "ol", "table", "dl"})
_MOST_STEPS = 4
"""How far above its text a list's item or a table's cell is looked for."""
_LARGEST_SUGGESTED = 3_000_000
"""trafilatura's time grows faster than a page's size, so the model judges a larger page alone."""


def trim(body: LexborNode, html: str) -> LexborNode:
    """Remove the text that is not content."""
    elements, blocks = outline_of(body)
    if blocks:
        kept = choose(elements, blocks, measure(elements, blocks, html), _weights())
        for node in (node for block, is_kept in zip(blocks, kept, strict=True) if not is_kept for node in block.nodes):
            node.decompose(recursive=False)
    return body


def measure(elements: list[Element], blocks: list[TextBlock], html: str) -> dict[str, Numbers]:
    suggested = trafilatura.extract(html, include_comments=False, fast=True) if len(html) < _LARGEST_SUGGESTED else None
    return features_of(elements, blocks, suggested or "", quick_text(html))


def choose(
    elements: list[Element], blocks: list[TextBlock], features: Mapping[str, Numbers], weights: Mapping[str, float]
) -> Flags:
    """Which blocks to keep: those that the model finds likely, and those that the page's structure ties to them."""

    def inside(*kinds: str) -> Flags:
        return np.asarray(np.any([features[f"in {kind}".lower()] > 0 for kind in kinds], axis=0))

    odds = np.exp(np.sum([weight * features[name] for name, weight in weights.items()], axis=0))
    chances, words = odds / (1 + odds), np.array([max(1, len(block.words)) for block in blocks])
    is_plain = ~inside(*(str(part.name) for part in AROUND_CONTENT))
    chances[~is_plain & (features["trimmed"] < 0.5) & (features["suggested"] < 0.5)] = 0  # all three say no
    for members in _lists_and_tables(elements, blocks):
        chances[members] = np.average(chances[members], weights=words[members])
    kept: Flags = (chances > 0) & (chances >= _threshold(chances, words))

    kept |= is_plain & _beside_kept_paragraphs(elements, blocks, kept)
    article = _article(elements, blocks, kept * words, is_plain * words, inside("h1"))
    kept |= is_plain & (inside("pre") | (article & inside("item", "cell", "quote")))
    for at in np.flatnonzero((is_plain & inside("h1", "heading"))[:-1])[::-1]:  # a heading goes with what follows it
        kept[at] |= kept[at + 1]
    return kept


def _article(elements: list[Element], blocks: list[TextBlock], kept: Numbers, plain: Numbers, is_title: Flags) -> Flags:
    """The blocks of the smallest element that has the title and the kept words, if it has little else.

    The lists, tables and quotes in it are the article's own, even a closing list of links.
    """
    tree = BlockTree(elements, blocks)
    found, titles = tree.totals(kept), tree.totals(is_title.astype(float))
    holders = np.flatnonzero((found > 0.9 * found[0]) & (titles > 0))
    is_tight = len(holders) > 1 and found[holders[-1]] >= 0.8 * tree.totals(plain)[holders[-1]]
    return tree.inside(int(holders[-1])) > 0 if is_tight else np.zeros(len(blocks), bool)


def _threshold(chances: Numbers, words: Numbers) -> float:
    """The one that gives the best expected F1. On a page where nothing looks much like content, it is low."""
    order = np.argsort(-chances, kind="stable")
    right = np.cumsum((chances * words)[order])
    return float(chances[order[np.argmax(right / (np.cumsum(words[order]) + right[-1]))]])


def _lists_and_tables(elements: list[Element], blocks: list[TextBlock]) -> list[list[int]]:
    """The blocks of each, which stand or fall together. One whose items have many blocks is the page's layout."""
    members: defaultdict[int, list[int]] = defaultdict(list)
    items: defaultdict[int, set[int]] = defaultdict(set)
    for at, block in enumerate(blocks):
        if (item := _nearest(elements, block.element, _ITEMS)) and (group := _nearest(elements, item, _GROUPS)):
            members[group].append(at)
            items[group].add(item)
    return [found for group, found in members.items() if len(found) <= 2 * len(items[group])]


def _beside_kept_paragraphs(elements: list[Element], blocks: list[TextBlock], kept: Flags) -> Flags:
    """The paragraphs, lists and tables that have the same parent as a kept paragraph."""
    paragraphs = [_nearest(elements, block.element, frozenset({"p"})) for block in blocks]
    parents = {elements[at].parent for at, is_kept in zip(paragraphs, kept, strict=True) if at and is_kept} - {0}
    groups = [_nearest(elements, _nearest(elements, block.element, _ITEMS), _GROUPS) for block in blocks]
    return np.array([elements[group or at].parent in parents for group, at in zip(groups, paragraphs, strict=True)])


def _nearest(elements: list[Element], start: int, tags: frozenset[str]) -> int:
    """The position of the element with one of these tags at or just above this one, or else 0."""
    for _ in range(_MOST_STEPS):
        if start <= 0 or elements[start].tag in tags:
            return max(0, start)
        start = elements[start].parent
    return 0


@cache
def _weights() -> dict[str, float]:
    weights: dict[str, float] = json.loads(WEIGHTS.read_text())
    return weights
