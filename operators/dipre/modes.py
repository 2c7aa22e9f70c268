"""The three ways to run the loop: as published, in the default way, and with saved patterns."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol
from zlib import crc32

from operators.dipre import classic, visits
from operators.dipre.confidence import PROMOTE, judge
from operators.dipre.layouts import Layout
from operators.dipre.library import Sample, Step
from operators.dipre.occurrences import Occurrence
from operators.dipre.patterns import induce_layouts
from operators.dipre.relation import Accepted, Belief, Evidence, Match, Pattern, Relation, Verdict
from operators.dipre.values import Values, identity

_MOST_NEW_EXAMPLES = 2000


class Mode(Protocol):
    search: Step
    match: Step
    sample: Sample | None

    def start(self) -> Verdict:
        """What is believed before any page is read."""

    def examples(self, unsought: Sequence[Belief]) -> list[Values]:
        """Which of these tuples to look for next."""

    def induce(self, occurrences: Sequence[Any], verdict: Verdict, iteration: int) -> Collection[Pattern]: ...

    def judge(self, matches: Mapping[Any, Sequence[Match]], before: Verdict) -> Verdict: ...

    def relax(self) -> bool:
        """Nothing is new. Returns whether there is a further way to try."""


class Default:
    def __init__(self, relation: Relation) -> None:
        self.search: Step = visits.search_page
        self.match: Step = visits.match_page
        self.sample: Sample | None = Sample()
        self._relation = relation
        self._born: dict[Layout, int] = {}
        self._is_relaxed = False

    def start(self) -> Verdict:
        return Verdict({identity(seed): Belief(seed, 1.0, 0, ()) for seed in self._relation.seeds})

    def examples(self, unsought: Sequence[Belief]) -> list[Values]:
        fresh = [belief for belief in unsought if belief.confidence >= PROMOTE]
        fresh.sort(key=lambda belief: (-len(belief.sites), crc32(repr(belief.values).encode())))
        return [belief.values for belief in fresh[:_MOST_NEW_EXAMPLES]]

    def induce(self, occurrences: Sequence[Occurrence], verdict: Verdict, iteration: int) -> Collection[Layout]:
        trusted = {key for key, belief in verdict.beliefs.items() if belief.confidence >= PROMOTE}
        layouts = induce_layouts(
            [found for found in occurrences if identity(found.values) in trusted], self._is_relaxed
        )
        for layout in layouts:
            self._born.setdefault(_without_stops(layout), iteration)
        return layouts

    def judge(self, matches: Mapping[Layout, Sequence[Match]], before: Verdict) -> Verdict:
        born = {layout: self._born[_without_stops(layout)] for layout in matches}
        return judge(self._relation, born, matches, before)

    def relax(self) -> bool:
        was_strict, self._is_relaxed = not self._is_relaxed, True
        return was_strict


class Classic:
    def __init__(self, relation: Relation, min_specificity: int) -> None:
        self.search: Step = classic.find_occurrences
        self.match: Step = classic.match_patterns
        self.sample: Sample | None = None
        self._relation = relation
        self._min_specificity = min_specificity
        self._accepted: dict[Pattern, Accepted] = {}
        self._refusals: list[str] = []

    def start(self) -> Verdict:
        return Verdict({seed: Belief(seed, 1.0, 0, ()) for seed in self._relation.seeds})

    def examples(self, unsought: Sequence[Belief]) -> list[Values]:
        return sorted(belief.values for belief in unsought)

    def induce(
        self, occurrences: Sequence[classic.Occurrence], verdict: Verdict, iteration: int
    ) -> Collection[Pattern]:
        patterns, self._refusals = classic.induce_patterns(occurrences, self._min_specificity)
        for pattern, support in patterns.items():
            self._accepted.setdefault(pattern, Accepted(pattern, support, 1.0, iteration))
        return self._accepted

    def judge(self, matches: Mapping[Pattern, Sequence[Match]], before: Verdict) -> Verdict:
        """Every match is believed. Only a wrong example, which the paper lacks, can strike a pattern out."""
        wrong = set(self._relation.wrong)
        kept = {pattern: found for pattern, found in matches.items() if wrong.isdisjoint(m.values for m in found)}
        evidence: dict[Values, list[Evidence]] = {seed: [] for seed in self._relation.seeds}
        for pattern, found in kept.items():
            for match in found:
                evidence.setdefault(match.values, []).append(Evidence(pattern, match))
        beliefs = {values: Belief(values, 1.0, self._first(values, found), found) for values, found in evidence.items()}
        struck = [f"the middle {p.wording().middles[0]!r} reads a wrong example" for p in matches if p not in kept]
        return Verdict(beliefs, [self._accepted[pattern] for pattern in kept], struck + self._refusals)

    def relax(self) -> bool:
        return False

    def _first(self, values: Values, evidence: Sequence[Evidence]) -> int:
        return 0 if values in self._relation.seeds else min(self._accepted[e.pattern].iteration for e in evidence)


class Saved:
    """Each tuple gets the confidence of the best pattern that reads it."""

    def __init__(self, relation: Relation, patterns: Sequence[Accepted]) -> None:
        self.search: Step = visits.search_page
        self.match: Step = visits.match_page if isinstance(patterns[0].pattern, Layout) else classic.match_patterns
        self.sample: Sample | None = None
        self._wrong = set(map(identity, relation.wrong))
        self._accepted = {accepted.pattern: accepted for accepted in sorted(patterns, key=_precedence)}

    def start(self) -> Verdict:
        return Verdict()

    def examples(self, unsought: Sequence[Belief]) -> list[Values]:
        return []

    def induce(self, occurrences: Sequence[Any], verdict: Verdict, iteration: int) -> Collection[Pattern]:
        return self._accepted

    def judge(self, matches: Mapping[Pattern, Sequence[Match]], before: Verdict) -> Verdict:
        winners: dict[tuple[str, int], Pattern] = {}
        evidence = defaultdict(list)
        for pattern in self._accepted:
            for match in matches[pattern]:
                wins = winners.setdefault((match.url, match.position), pattern) is pattern
                if wins and identity(match.values) not in self._wrong:
                    evidence[identity(match.values)].append(Evidence(pattern, match))
        beliefs = {
            key: Belief(found[0].match.values, max(self._accepted[e.pattern].confidence for e in found), 1, found)
            for key, found in evidence.items()
        }
        idle = [f"the saved pattern for {p.url_prefix or 'any URL'} reads nothing" for p in matches if not matches[p]]
        return Verdict(beliefs, list(self._accepted.values()), idle)

    def relax(self) -> bool:
        return False


def _precedence(accepted: Accepted) -> tuple[int, float]:
    return -accepted.pattern.elements if isinstance(accepted.pattern, Layout) else 0, -accepted.confidence


def _without_stops(layout: Layout) -> Layout:
    return replace(layout, places=tuple(place._replace(stops=()) for place in layout.places))
