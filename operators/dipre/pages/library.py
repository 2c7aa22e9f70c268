"""Work on the stored pages: choosing them, sharing them out among the workers, and doing nothing twice."""

from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import flow
from crawler.parsing import Unreadable
from operators.dipre.pages.cache import Cache, key_of
from operators.dipre.pages.jobs import Function, Item, do_job
from operators.dipre.pages.store import IndexPart, Page, PageRegister
from operators.dipre.relation import AnyPattern, Match, shared_start, site_of
from operators.dipre.values import Values

T = TypeVar("T")
P = TypeVar("P", bound=AnyPattern)
Slices = Generator[None, None, T]
"""A computation that pauses after each short piece of work."""

MapEach = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]

_PAGES_A_SLICE = 128
_SAMPLES_A_SLICE = 4


class Job(NamedTuple):
    pages: Sequence[Page]
    argument: object


class PageWithWords(NamedTuple):
    """A page that has the words of some tuples, which are given by their positions."""

    page: Page
    some: list[int]
    whole: list[int]
    size: int


def finished(slices: Slices[T]) -> T:
    try:
        while True:
            next(slices)
    except StopIteration as end:
        result: T = end.value
        return result


class Library:
    """One pass over the pages as they are. With `is_read_only`, it uses what is cached but stores nothing."""

    def __init__(self, store: PageRegister, cache: Cache, map_each: MapEach, *, is_read_only: bool = False) -> None:
        self.store = store
        self.unreadable: dict[str, str] = {}
        """The reason for each page that could not be read."""
        self.used: set[str] = set()
        """The keys in the cache that this pass has needed."""
        self._cache = cache
        self._map_each = map_each
        self._is_read_only = is_read_only
        self._matches: dict[AnyPattern, list[Match]] = {}
        self._unstored_index: list[IndexPart] = []

    def update_index(self) -> Slices[None]:
        from operators.dipre.pages.index import index_page

        after = self._unstored_index[-1].versions[-1] if self._unstored_index else self.store.indexed
        for pages in self.store.pages(after):
            results = self._run(index_page, [Job([page], None) for page in pages])
            # Indexing parses nothing, so it is safe here for a page whose worker was lost.
            words = [
                do_job(self._items(index_page, [Job([page], None)])[0]) if isinstance(result, Unreadable) else result
                for page, result in zip(pages, results, strict=True)
            ]
            part = IndexPart([page.version for page in pages], list(map(len, words)), b"".join(words))
            (self._unstored_index.append if self._is_read_only else self.store.extend_index)(part)
            yield
        if not self._is_read_only:
            self.store.set_indexed(self.store.version)

    def candidates(self, tuples: Sequence[Values], anchor: int, most: int | None) -> Slices[list[PageWithWords]]:
        """In the order of their URLs, each with at most `most` tuples."""
        from operators.dipre.pages.index import Query

        yield from self.update_index()
        key = key_of("candidates", tuples, anchor, most)
        found, after = self._scanned(key), self._cache.scanned_through([key])[key]
        query = None
        for part in chain(self.store.index(after), self._unstored_index):
            query = query or Query(tuples, anchor)
            results = {
                part.versions[page]: (some[:most], whole[:most], part.sizes[page])
                for page, some, whole in query.holdings(part.words, part.sizes)
                if part.versions[page] > after
            }
            found += [(page, results[version]) for version, page in self.store.with_versions(results).items()]
            if not self._is_read_only:
                self._cache.put_scanned([key], part.versions[-1], ((key, *result) for result in results.items()))
            yield
        return sorted(
            (PageWithWords(page, *result) for page, result in found), key=lambda candidate: candidate.page.url
        )

    def read(self, function: Function, patterns: Collection[P]) -> Slices[dict[P, list[Match]]]:
        """All that each pattern reads, in an order that does not depend on how the pages came."""
        keys = {pattern: key_of("read", pattern) for pattern in patterns if pattern not in self._matches}
        through = self._cache.scanned_through(keys.values())
        results = {pattern: self._scanned(key) for pattern, key in keys.items()}
        by_site = defaultdict(list)
        for pattern, key in keys.items():
            if through[key] < self.store.version:
                by_site[site_of(pattern.url_prefix)].append(pattern)
        behind = [pattern for near in by_site.values() for pattern in near]

        def due(page: Page) -> list[P]:
            site = site_of(page.url)
            near = [*by_site.get(site, ()), *(p for start in partial if site != start for p in by_site[start])]
            return [p for p in near if page.url.startswith(p.url_prefix) and page.version > through[keys[p]]]

        partial = [start for start in by_site if not start.endswith("/")]
        after = min((through[keys[pattern]] for pattern in behind), default=self.store.version)
        for block in self.store.pages(after, shared_start([pattern.url_prefix for pattern in behind])):
            for pages in _parts(block, _PAGES_A_SLICE):
                jobs = [Job([page], sought) for page in pages if (sought := due(page))]
                fresh = list(_by_pattern(jobs, self._run(function, jobs)))
                for pattern, page, result in fresh:
                    results[pattern].append((page, result))
                if not self._is_read_only:
                    reached = [keys[pattern] for pattern in behind if through[keys[pattern]] < pages[-1].version]
                    self._cache.put_scanned(
                        reached, pages[-1].version, ((keys[p], page.version, r) for p, page, r in fresh)
                    )
                yield
        for pattern, found in results.items():
            self._matches[pattern] = list(self._unpacked(found))
        return {pattern: self._matches[pattern] for pattern in patterns}

    def _unpacked(self, results: list[tuple[Page, Any]]) -> Iterator[Match]:
        for page, result in sorted(results, key=lambda pair: pair[0].url):
            if isinstance(result, str):
                self.unreadable[page.url] = result
            else:
                yield from (Match(page.url, tuple(values), *rest) for values, *rest in result)

    def _scanned(self, key: str) -> list[tuple[Page, Any]]:
        self.used.add(key)
        results = dict(self._cache.scanned(key))
        pages = self.store.with_versions(results)
        if len(pages) < len(results) and not self._is_read_only:
            self._cache.forget_versions(key, results.keys() - pages.keys())
        return [(page, results[version]) for version, page in pages.items()]

    def cached(self, function: Function, jobs: Sequence[Job]) -> Slices[list[Any]]:
        """Like `visit`, for a function whose result is JSON. It is not called again while its pages stay the same."""
        keys = [key_of(function.__name__, [page[1:] for page in job.pages], job.argument) for job in jobs]
        self.used.update(keys)
        known = self._cache.jobs(keys)
        unknown = [(key, job) for key, job in zip(keys, jobs, strict=True) if key not in known]
        for part in _parts(unknown, _slice_size(jobs)):
            results = self._run(function, [job for _, job in part])
            fresh = {key: str(r) if isinstance(r, Unreadable) else r for (key, _), r in zip(part, results, strict=True)}
            if not self._is_read_only:
                self._cache.put_jobs(fresh)
            known |= fresh
            yield
        return [self._outcome(job, known[key]) for key, job in zip(keys, jobs, strict=True)]

    def visit(self, function: Function, jobs: Sequence[Job]) -> Slices[list[Any]]:
        """What the function gives for each job, or None if its pages cannot be read."""
        results: list[Any] = []
        for part in _parts(jobs, _slice_size(jobs)):
            results += map(self._outcome, part, self._run(function, part))
            yield
        return results

    def _outcome(self, job: Job, result: object) -> object:
        if not isinstance(result, str | Unreadable):
            return result
        if len(job.pages) == 1:
            self.unreadable[job.pages[0].url] = str(result)
        return None

    def _run(self, function: Function, jobs: Sequence[Job]) -> list[Any]:
        results, lost = self._map_each(do_job, self._items(function, jobs)), Unreadable("reading it kills the worker")
        return [lost if isinstance(result, flow.WorkerLost) else result for result in results]

    def _items(self, function: Function, jobs: Sequence[Job]) -> list[Item]:
        packed = self.store.packed(dict.fromkeys(page.url for job in jobs for page in job.pages)) if jobs else {}
        return [(function, [(page.url, packed[page.url]) for page in job.pages], job.argument) for job in jobs]


def _by_pattern(jobs: Sequence[Job], results: Sequence[Any]) -> Iterator[tuple[Any, Page, object]]:
    for ((page,), patterns), result in zip(jobs, results, strict=True):
        assert isinstance(patterns, list)
        for number, pattern in enumerate(patterns):
            if isinstance(result, Unreadable):
                yield pattern, page, str(result)
            elif result[number]:
                yield pattern, page, [match[1:] for match in result[number]]


def _slice_size(jobs: Sequence[Job]) -> int:
    return _SAMPLES_A_SLICE if any(len(job.pages) > 1 for job in jobs) else _PAGES_A_SLICE


def _parts(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
