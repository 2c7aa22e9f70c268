"""Steps 1 and 3 over the stored pages: choosing the pages, and sharing them out among the workers."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import polars as pl

import flow
from crawler.parsing.page import Unreadable
from operators.dipre.relation import Match, Pattern, Relation, shared_start, site_of
from operators.dipre.store import Page, Store
from operators.dipre.values import Values
from operators.dipre.visits import Visit, make_visits

T = TypeVar("T")
Slices = Generator[None, None, T]
"""A computation that pauses after each short piece of work."""

Step = Callable[[str, str, Any], list[Any]]

_PAGES_A_SLICE = 128
_BYTES_A_JOB = 100_000
_JOBS_A_SLICE = 4
_TUPLES_A_QUERY = 5000


@dataclass(frozen=True)
class Sample:
    """Layouts can be learnt from a part of the occurrences, so that learning costs no more on a larger site."""

    tuples_a_page: int = 100
    occurrences_a_site: int = 20_000

    def pages_a_site(self, tuples: int) -> int:
        """A few tuples, such as the seeds, may each be on just one of the pages that hold their words."""
        return 500 if tuples <= 20 else 50


class _Candidate(NamedTuple):
    promise: float
    """Its tuples for its size: a long page holds the words of many by chance."""
    url: str
    tuples: list[Values]


@dataclass
class _Read:
    through: int
    matches: list[Match] = field(default_factory=list)


class Library:
    """The pages that came after page number `after`. What a pattern has read from them is remembered."""

    def __init__(
        self, store: Store, after: int, relation: Relation, map: Callable[[Any, Iterable[Any]], list[Any]]
    ) -> None:
        self.store = store
        self.after = after
        self.unreadable: dict[str, str] = {}
        """The reason for each page that could not be read."""
        self._relation = relation
        self._map = map
        self._read: dict[Pattern, _Read] = {}

    def search(
        self, step: Step, tuples: Sequence[Values], after: int, through: int, sample: Sample | None, most: float
    ) -> Slices[list[Any] | None]:
        """The occurrences of the tuples on the pages in this range, or None if there are more than `most`."""
        occurrences = []
        for start in range(0, len(tuples) if after < through else 0, _TUPLES_A_QUERY):
            candidates = yield from self._candidates(tuples[start : start + _TUPLES_A_QUERY], after, through, sample)
            due = [(candidate.url, candidate.tuples) for candidate in candidates]
            for first in range(0, len(due), _PAGES_A_SLICE):
                visited = yield from self.visit(step, due[first : first + _PAGES_A_SLICE])
                occurrences += [occurrence for _, found in visited for occurrence in found]
                if len(occurrences) > most:
                    return None
        return occurrences

    def _candidates(
        self, tuples: Sequence[Values], after: int, through: int, sample: Sample | None
    ) -> Slices[list[_Candidate]]:
        from operators.dipre.index import Query

        query, by_site = Query(tuples), defaultdict[str, list[_Candidate]](list)
        for pages in self.store.pages(after, through):
            words = self.store.words([page.url for page in pages])
            for position, numbers in query.candidates(words):
                chosen = [tuples[number] for number in numbers[: sample.tuples_a_page if sample else None]]
                url = pages[position].url
                by_site[site_of(url)].append(_Candidate(len(numbers) / (1 + len(words[position])), url, chosen))
            if sample:
                for site, candidates in by_site.items():
                    by_site[site] = heapq.nlargest(sample.pages_a_site(len(tuples)), candidates)
            yield
        return list(chain(*by_site.values()))

    def match(self, step: Step, patterns: Collection[Pattern], through: int) -> Slices[dict[Any, list[Match]]]:
        """All that each pattern reads, in an order that does not depend on how the pages came."""
        self._read = {pattern: self._read.get(pattern) or _Read(self.after) for pattern in patterns} | self._read
        behind = [pattern for pattern in patterns if self._read[pattern].through < through]
        by_site = defaultdict(list)
        for pattern in behind:
            by_site[site_of(pattern.url_prefix)].append(pattern)
        found: defaultdict[Pattern, list[Match]] = defaultdict(list)
        after = min((self._read[pattern].through for pattern in behind), default=through)
        for pages in self.store.pages(after, through, shared_start([pattern.url_prefix for pattern in behind])):
            due = [(page.url, self._due(page, by_site)) for page in pages]
            for sought, results in (yield from self.visit(step, [(url, sought) for url, sought in due if sought])):
                for pattern, matches in zip(sought, results, strict=True):
                    found[pattern] += matches
        for pattern in behind:
            matches = self._read[pattern].matches + self._well_formed(found[pattern])
            self._read[pattern] = _Read(through, sorted(matches, key=lambda match: (match.url, match.position)))
        return {pattern: self._read[pattern].matches for pattern in patterns}

    def keep_only(self, patterns: Collection[Pattern]) -> None:
        self._read = {pattern: read for pattern, read in self._read.items() if pattern in patterns}

    def _due(self, page: Page, by_site: defaultdict[str, list[Pattern]]) -> list[Pattern]:
        site = site_of(page.url)
        near = [pattern for start, patterns in by_site.items() if site.startswith(start) for pattern in patterns]
        return [p for p in near if page.url.startswith(p.url_prefix) and page.number > self._read[p].through]

    def visit(self, step: Step, due: Sequence[tuple[str, list[Any]]]) -> Slices[list[tuple[list[Any], list[Any]]]]:
        """For each URL whose page can be read: what was sought there, and what the step gave."""
        visited = []
        for start in range(0, len(due), _PAGES_A_SLICE):
            part = due[start : start + _PAGES_A_SLICE]
            sources = self.store.sources([url for url, _ in part])
            jobs = _jobs([Visit(url, source, sought) for (url, sought), source in zip(part, sources, strict=True)])
            for first in range(0, len(jobs), _JOBS_A_SLICE):
                now = jobs[first : first + _JOBS_A_SLICE]
                for visit, result in zip(chain(*now), self._run(step, now), strict=True):
                    if isinstance(result, Unreadable):
                        self.unreadable[visit.url] = str(result)
                    else:
                        visited.append((list(visit.sought), result))
                yield
        return visited

    def _run(self, step: Step, jobs: list[list[Visit[T]]]) -> list[list[Any] | Unreadable]:
        """If a page kills its worker, each is tried alone to find which."""
        try:
            return list(chain(*self._map(make_visits, [(step, job) for job in jobs])))
        except flow.WorkerLost:
            if len(visits := list(chain(*jobs))) == 1:
                return [Unreadable("reading it kills the worker")]
            return [result for visit in visits for result in self._run(step, [[visit]])]

    def _well_formed(self, matches: list[Match]) -> list[Match]:
        """Those that fit the user's expressions, which Polars matches in linear time whatever they are."""
        for name, expression in self._relation.expressions.items():
            number = self._relation.fields.index(name)
            fits = pl.Series([match.values[number] for match in matches], dtype=pl.String).str.contains(
                f"^(?:{expression})$"
            )
            matches = [match for match, fit in zip(matches, fits, strict=True) if fit]
        return matches


def _jobs(visits: list[Visit[T]]) -> list[list[Visit[T]]]:
    jobs: list[list[Visit[T]]] = []
    size = _BYTES_A_JOB
    for visit in visits:
        if size >= _BYTES_A_JOB:
            jobs.append([])
            size = 0
        jobs[-1].append(visit)
        size += len(visit.packed)
    return jobs
