"""What is measured of each block of a page, for the model that tells content from the rest."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from operators.pages.content.outline import Element, TextBlock, words_of
from operators.pages.content.parts import Part

Numbers = NDArray[np.float64]

_TAGS = {"h1": "h1", "heading": "h2 h3 h4 h5 h6", "p": "p", "item": "li dd dt", "cell": "td th", "pre": "pre"}
_TAGS |= {"quote": "blockquote", "form": "form"}
_TAG_BITS = {tag: 1 << bit for bit, tags in enumerate(_TAGS.values()) for tag in tags.split()}
_NEVER_CONTENT = Part.NAVIGATION | Part.FOOTER | Part.SIDEBAR | Part.OVERLAY | Part.HEADER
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
    page = BlockTree(elements, blocks)
    words = page.words
    linked = np.array([min(1, block.linked / len(block.text)) for block in blocks])
    is_sentence = np.array([block.text.rstrip("\"'”’)")[-1:] in ".!?:。！？" for block in blocks], float)
    repeats = Counter(block.text for block in blocks)
    first = {block.text: at for at, block in reversed(list(enumerate(blocks)))}
    features = {
        "length": np.log(words) / 3,
        "linked": linked,
        "sentence": is_sentence,
        "suggested": shared_with(suggested, blocks),
    }
    parts = page.parts((words >= 12) * (1 - linked))
    outside = np.max([parts[part] for part in _NEVER_CONTENT], axis=0)
    features["prose"] = (words >= 12) * (1 - linked) * (1 - outside)
    features["price"] = np.array([bool(_PRICE.search(block.text)) for block in blocks], float)
    for name, values in list(features.items()):
        features[f"{name} before"], features[f"{name} after"] = np.r_[0, values[:-1]], np.r_[values[1:], 0]
        features[f"{name} of the page"] = np.full(len(blocks), np.average(values, weights=words * (1.01 - outside)))
        for size in _SURROUNDINGS:
            around = page.surroundings(size)
            features[f"{name} in {size}"] = page.totals(values * words)[around] / page.totals(words)[around]
    features |= {f"in {part.name}".lower(): values for part, values in parts.items()}
    for part in (Part.MAIN, Part.ARTICLE, Part.BODY_TEXT, Part.COMMENTS, Part.CARD):
        features[f"{part.name} of the page".lower()] = np.full(len(blocks), np.average(parts[part], weights=words))
    tags = page.inherited([_TAG_BITS.get(element.tag, 0) for element in elements])
    features |= {f"in {name}": (tags >> bit & 1).astype(float) for bit, name in enumerate(_TAGS)}
    features["trimmed"] = shared_with(trimmed, blocks)
    features["constant"] = np.ones(len(blocks))
    features["notice"] = np.array([bool(_NOTICE.search(block.text[:300])) for block in blocks], float)
    features["repeated"] = np.array([repeats[block.text] > 1 for block in blocks], float)
    features["seen before"] = np.array([first[block.text] < at for at, block in enumerate(blocks)], float)
    features["after h1"] = np.maximum.accumulate(features["in h1"])
    for name in ("prose", "suggested"):
        mass = features[name] * words + 1e-6
        features[f"{name} so far"] = (np.cumsum(mass) - mass / 2) / mass.sum()
        features[f"{name} between"] = np.minimum(
            1, 20 * np.minimum(features[f"{name} so far"], 1 - features[f"{name} so far"])
        )
        features[f"{name} in all"] = np.full(len(blocks), np.log1p(mass.sum()) / 5)
        share = page.totals(mass) / mass.sum()
        for least in (0.5, 0.8, 0.95):
            features[f"{name} core {least}"] = page.inside(int(np.flatnonzero(share > least)[-1]))
    return features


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


class BlockTree:
    """Sums over the tree. Elements are in document order, so each one's descendants follow it in a row."""

    def __init__(self, elements: list[Element], blocks: list[TextBlock]) -> None:
        self._elements = elements
        self._owners = np.array([block.element for block in blocks])
        self._parents = np.array([max(0, element.parent) for element in elements])
        ends = list(range(1, len(elements) + 1))
        for at in range(len(elements) - 1, 0, -1):
            ends[elements[at].parent] = max(ends[elements[at].parent], ends[at])
        self._ends = np.array(ends)
        self.words = np.array([max(1, len(block.words)) for block in blocks], float)

    def totals(self, values: Numbers) -> Numbers:
        """For each element, the sum over the blocks inside it."""
        running = np.r_[0, np.cumsum(np.bincount(self._owners, values, len(self._elements)))]
        return np.asarray(running[self._ends] - running[:-1])

    def inside(self, element: int) -> Numbers:
        return np.asarray((element <= self._owners) & (self._owners < self._ends[element]), float)

    def surroundings(self, size: int) -> NDArray[np.int64]:
        around, totals = self._owners.copy(), self.totals(self.words)
        while (small := (totals[around] < self.words + size) & (around > 0)).any():
            around[small] = self._parents[around[small]]
        return around

    def inherited(self, bits: list[int]) -> NDArray[np.int64]:
        """For each block, the bits of all the elements around it."""
        for at, element in enumerate(self._elements):
            bits[at] |= bits[element.parent] if at else 0
        return np.asarray(np.array(bits)[self._owners])

    def parts(self, prose: Numbers) -> dict[Part, Numbers]:
        """Names mislead, as on a wrapper of class "sidebar-left", so what holds most of the prose is no mere part."""
        outside = self.inherited([element.declared for element in self._elements]) & _NEVER_CONTENT > 0
        mass = self.totals(self.words * (prose + 0.1) * np.where(outside, 0.3, 1))
        whole = int(Part.MAIN | Part.ARTICLE | Part.BODY_TEXT)
        own = [
            (each.declared | each.named) & (whole if share > 0.6 or each.tag == "main" else -1)
            for each, share in zip(self._elements, (mass / mass[0]).tolist(), strict=True)
        ]
        bits = self.inherited(own)
        return {part: (bits & part.value > 0).astype(float) for part in Part}
