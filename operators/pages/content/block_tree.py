"""Sums over the elements around each block of a page."""

import numpy as np
from numpy.typing import NDArray

from operators.pages.content.outline import Element, TextBlock
from operators.pages.content.parts import NEVER_CONTENT, Part

Numbers = NDArray[np.float64]


class BlockTree:
    """Elements are in document order, so each one's descendants follow it in a row."""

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
        outside = self.inherited([element.declared for element in self._elements]) & NEVER_CONTENT > 0
        mass = self.totals(self.words * (prose + 0.1) * np.where(outside, 0.3, 1))
        whole = int(Part.MAIN | Part.ARTICLE | Part.BODY_TEXT)
        own = [
            (each.declared | each.named) & (whole if share > 0.6 or each.tag == "main" else -1)
            for each, share in zip(self._elements, (mass / mass[0]).tolist(), strict=True)
        ]
        bits = self.inherited(own)
        return {part: (bits & part.value > 0).astype(float) for part in Part}
