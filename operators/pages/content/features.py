"""What is measured of each block of a page, for the model that tells content from the rest."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from operators.pages.content.block_tree import BlockTree, Numbers
from operators.pages.content.outline import Element, TextBlock, words_of
from operators.pages.content.parts import NEVER_CONTENT, Part

_TAGS = {"h1": "h1", "heading": "h2 h3 h4 h5 h6", "p": "p", "item": "li dd dt", "cell": "td th", "pre": "pre"}
_TAGS |= {"quote": "blockquote", "form": "form"}
_TAG_BITS = {tag: 1 << bit for bit, tags in enumerate(_TAGS.values()) for tag in tags.split()}
_PRICE = re.compile(r"[$€£¥]\s?\d|\d\s?[€円元]")
_NOTICE = re.compile(
    r"©|cookie|privacy|subscribe|newsletter|sign (?:up|in)|log ?in|all rights|affiliate", re.IGNORECASE
)
_SURROUNDINGS = (20, 100, 500)
"""A block is also judged by the smallest element around it that has so many other words."""


def features_of(elements: list[Element], blocks: list[TextBlock], suggested: str, trimmed: str) -> dict[str, Numbers]:
    """A number for each block under each name.

    `suggested` is what trafilatura takes for the content, and `trimmed` what the quick method does.
    """
    tree = BlockTree(elements, blocks)
    words = tree.words
    linked = np.array([min(1, block.linked / len(block.text)) for block in blocks])
    long_and_unlinked = (words >= 12) * (1 - linked)
    parts = tree.parts(long_and_unlinked)
    outside = np.max([parts[part] for part in NEVER_CONTENT], axis=0)
    measures = {
        "length": np.log(words) / 3,
        "linked": linked,
        "sentence": _flags(block.text.rstrip("\"'”’)")[-1:] in ".!?:。！？" for block in blocks),
        "suggested": shared_with(suggested, blocks),
        "prose": long_and_unlinked * (1 - outside),
        "price": _flags(_PRICE.search(block.text) for block in blocks),
    }
    features = {"constant": np.ones(len(blocks)), "trimmed": shared_with(trimmed, blocks), **measures}
    for name, values in measures.items():
        features |= _nearby(name, values, tree, outside)
    for name in ("prose", "suggested"):
        features |= _relative_to_the_bulk(name, measures[name] * words + 1e-6, tree)
    return features | _from_markup(elements, tree, parts) | _from_wording(blocks)


def _nearby(name: str, values: Numbers, tree: BlockTree, outside: Numbers) -> dict[str, Numbers]:
    """A measure of the two neighbours, and its mean over the elements around the block and over the page."""
    words = tree.words
    features = {f"{name} before": np.r_[0, values[:-1]], f"{name} after": np.r_[values[1:], 0]}
    features[f"{name} of the page"] = np.full(len(words), np.average(values, weights=words * (1.01 - outside)))
    for size in _SURROUNDINGS:
        around = tree.surroundings(size)
        features[f"{name} in {size}"] = tree.totals(values * words)[around] / tree.totals(words)[around]
    return features


def _relative_to_the_bulk(name: str, amounts: Numbers, tree: BlockTree) -> dict[str, Numbers]:
    """How much of these words comes before the block, and whether it is in the smallest element that has most."""
    so_far, shares = (np.cumsum(amounts) - amounts / 2) / amounts.sum(), tree.totals(amounts) / amounts.sum()
    return {
        f"{name} so far": so_far,
        f"{name} between": np.minimum(1, 20 * np.minimum(so_far, 1 - so_far)),
        f"{name} in all": np.full(len(amounts), np.log1p(amounts.sum()) / 5),
        **{f"{name} core {least}": tree.inside(int(np.flatnonzero(shares > least)[-1])) for least in (0.5, 0.8, 0.95)},
    }


def _from_markup(elements: list[Element], tree: BlockTree, parts: dict[Part, Numbers]) -> dict[str, Numbers]:
    features = {f"in {part.name}".lower(): values for part, values in parts.items()}
    for part in (Part.MAIN, Part.ARTICLE, Part.BODY_TEXT, Part.COMMENTS, Part.CARD):
        share = np.average(parts[part], weights=tree.words)
        features[f"{part.name} of the page".lower()] = np.full(len(tree.words), share)
    tags = tree.inherited([_TAG_BITS.get(element.tag, 0) for element in elements])
    features |= {f"in {name}": (tags >> bit & 1).astype(float) for bit, name in enumerate(_TAGS)}
    return features | {"after h1": np.maximum.accumulate(features["in h1"])}


def _from_wording(blocks: list[TextBlock]) -> dict[str, Numbers]:
    repeats = Counter(block.text for block in blocks)
    first = {block.text: at for at, block in reversed(list(enumerate(blocks)))}
    return {
        "notice": _flags(_NOTICE.search(block.text[:300]) for block in blocks),
        "repeated": _flags(repeats[block.text] > 1 for block in blocks),
        "seen before": _flags(first[block.text] < at for at, block in enumerate(blocks)),
    }


def _flags(truths: Iterable[object]) -> Numbers:
    return np.array([bool(truth) for truth in truths], float)


def shared_with(text: str, blocks: Sequence[TextBlock]) -> Numbers:
    """How much of each block a text has, by runs of three words. A shorter block must be one of its lines or cells."""
    words = words_of(text)
    runs = set(zip(words, words[1:], words[2:], strict=False))
    lines = {tuple(words_of(line)) for line in re.split(r"[\n|]", text)}

    def share(own: list[str]) -> float:
        if len(own) < 3:
            return float(bool(own) and tuple(own) in lines)
        return sum(run in runs for run in zip(own, own[1:], own[2:], strict=False)) / (len(own) - 2)

    return np.array([share(block.words) for block in blocks])
