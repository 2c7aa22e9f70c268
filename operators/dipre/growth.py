"""The loop: tuples to occurrences, occurrences to patterns, patterns to tuples, until nothing is new."""

from collections import Counter
from math import inf
from typing import Any

from operators.dipre.library import Library, Slices
from operators.dipre.modes import Mode
from operators.dipre.relation import site_of
from operators.dipre.values import Values

MAX_OCCURRENCES = 1_000_000
"""For a mode that learns from every occurrence. Once it drifts to common words, each iteration multiplies them."""


class Growth:
    """A relation that is being grown. It can be given more pages and go on from where it is."""

    def __init__(self, library: Library, mode: Mode, iterations: int) -> None:
        self.verdict = mode.start()
        self.occurrences: list[Any] = []
        self.through = library.after
        """The number of the last page that it has met."""
        self.is_full = False
        """Whether it has stopped learning at `MAX_OCCURRENCES`."""
        self._library = library
        self._mode = mode
        self._iterations = iterations
        self._searched: dict[Values, None] = {}
        self._by_site = Counter[str]()

    def advance(self, through: int) -> Slices[None]:
        """The new pages meet every known tuple and pattern, and whatever comes of that meets all the pages."""
        yield from self._search(list(self._searched), self.through, through)
        self.through = through
        for _ in range(self._iterations):
            before = self.verdict
            early = [belief for belief in before.beliefs.values() if belief.iteration < self._iterations]
            examples = self._mode.examples([belief for belief in early if belief.values not in self._searched])
            yield from self._search(examples, self._library.after, through)
            self._searched |= dict.fromkeys(examples)
            iteration = 1 + max((belief.iteration for belief in early), default=0)
            patterns = self._mode.induce(self.occurrences, before, iteration)
            yield
            matches = yield from self._library.match(self._mode.match, patterns, through)
            self.verdict = self._mode.judge(matches, before)
            yield
            if self.verdict.beliefs.keys() == before.beliefs.keys() and not self._mode.relax():
                break
        self._library.keep_only(patterns)

    def _search(self, tuples: list[Values], after: int, through: int) -> Slices[None]:
        if self.is_full:
            return
        room = inf if self._mode.sample else MAX_OCCURRENCES - len(self.occurrences)
        found = yield from self._library.search(self._mode.search, tuples, after, through, self._mode.sample, room)
        self.is_full = found is None
        for occurrence in sorted(found or (), key=lambda occurrence: occurrence.url):
            site = site_of(occurrence.url)
            self._by_site[site] += 1
            if not self._mode.sample or self._by_site[site] <= self._mode.sample.occurrences_a_site:
                self.occurrences.append(occurrence)
