"""Each URL's present resource, whether it has just been fetched or comes from the page store."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import flow
from crawler.fetching.lease import Unchanged
from crawler.fetching.reading import read_again, unwanted
from crawler.fetching.resource import WITH_BODY, Recipe, Resource
from crawler.scheduling.frontier import Entry
from crawler.scheduling.outcomes import Settled
from crawler.storage.store import PageStore, Version, Versions

_FOR_CRAWLERS = re.compile(r"^(?:x-robots-tag|link|refresh):.*", re.IGNORECASE | re.MULTILINE)
_SECONDS_TO_READ = 120


@dataclass(slots=True)
class Found:
    entry: Entry
    resource: Resource
    before: Version | None
    """The page that the last committed round had here."""
    change: str | None = None
    """Set by `Changes`: "new", "changed", or "markup" if that alone differs."""


class Pages:
    def __init__(self, operator: flow.Operator, store: PageStore, recipe: Recipe) -> None:
        self._operator = operator
        self._store = store
        self._recipe = recipe
        self._needs_bodies = bool({"html", "body"} & set(operator.wanted()))
        self._needs_headers = "headers" in operator.wanted()

    def keep(self, settled: Sequence[Settled]) -> list[Found]:
        """Store what is new, and load what stands."""
        fresh, entries, stored, confirmed = [], [], {}, {}
        for entry, news, versions in settled:
            if isinstance(news, Resource):
                fresh.append(Found(entry, news, versions.published_page if versions else None))
            elif versions:
                entries.append(entry)
                stored[entry.id] = versions
                if news:
                    confirmed[entry.id] = news
        self._store.put({found.entry.id: found.resource for found in fresh})
        return fresh + self.load(entries, stored, confirmed)

    def load(
        self, entries: Sequence[Entry], stored: Mapping[int, Versions], confirmed: Mapping[int, Unchanged] | None = None
    ) -> list[Found]:
        """The latest stored resources, as today's options and rules read them."""
        latest = {entry.id: stored[entry.id].latest for entry in entries}
        resources = self._store.read(latest.values(), self._needs_bodies)
        stale = {id for id, resource in resources.items() if not resource.suits(self._recipe)}
        stale |= {id for id, news in (confirmed or {}).items() if self._take_headers(resources[id], news)}
        if stale:
            self._read_again({entry.id: entry.url for entry in entries if entry.id in stale}, latest, resources)
            if not self._operator.round.offline:
                self._store.put({id: resources[id] for id in stale})
        return [Found(entry, resources[entry.id], stored[entry.id].published_page) for entry in entries]

    def peek(self, entries: Sequence[Entry], stored: Mapping[int, Versions]) -> list[Found]:
        """As they are stored, without their bodies. This changes nothing, and needs no worker."""
        resources = self._store.read([stored[entry.id].latest for entry in entries], bodies=False)
        return [Found(entry, resources[entry.id], None) for entry in entries]

    def earlier(self, pages: Sequence[tuple[Entry, Version]], bodies: bool) -> dict[int, Resource]:
        """Older versions, read by today's rules, so that an upgrade does not pass for a change."""
        versions = {entry.id: version for entry, version in pages}
        resources = self._store.read(versions.values(), bodies)
        stale = {entry.id: entry.url for entry, _ in pages if resources[entry.id].is_outdated}
        self._read_again(stale, versions, resources)
        return resources

    def _read_again(
        self, urls: dict[int, str], versions: Mapping[int, Version], resources: dict[int, Resource]
    ) -> None:
        for id, whole in self._store.read([versions[id] for id in urls], bodies=True).items():
            resources[id].body = whole.body
        if items := {id: (url, resources[id]) for id, url in urls.items() if resources[id].kind in WITH_BODY}:
            results = self._operator.map_each(partial(read_again, self._recipe), [*items.values()], _SECONDS_TO_READ)
            for id, result in zip(items, results, strict=True):
                resources[id] = (
                    unwanted(resources[id], self._recipe, str(result))
                    if isinstance(result, flow.WorkerLost)
                    else result
                )

    def _take_headers(self, resource: Resource, news: Unchanged) -> bool:
        """Let a 304's headers replace the stored ones of the same names. Returns whether that is worth storing.

        Dates and the like change with each answer, so those reach the row alone.
        """
        before = resource.etag, resource.modified
        resource.etag, resource.modified = news.etag or resource.etag, news.modified or resource.modified
        is_news = before != (resource.etag, resource.modified)
        if resource.kind in WITH_BODY and news.headers:
            is_news |= any(line not in resource.headers.split("\n") for line in _FOR_CRAWLERS.findall(news.headers))
            if is_news or self._needs_headers:
                new = news.headers.split("\n")
                names = set(map(_name, new))
                resource.headers = "\n".join(
                    [*(h for h in resource.headers.split("\n") if _name(h) not in names), *new]
                )
        return is_news


def _name(header: str) -> str:
    return header.partition(":")[0].lower()
