"""A crawl's stored bodies, for an operator downstream that would otherwise keep a copy of each page."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from crawler.fetching.resource import WITH_BODY, decompress
from crawler.parsing import Source
from crawler.parsing.html import html_of

if TYPE_CHECKING:
    import flow


class StoredBody(NamedTuple):
    """Small enough to send to a worker."""

    url: str
    content_type: str | None
    digest: str
    compressed: bytes

    def html(self) -> str | None:
        """The value of the column `html`."""
        return html_of(Source(decompress(self.compressed), self.content_type, self.url))


def stored_bodies(state: "flow.State", urls: Sequence[str]) -> list[StoredBody | None]:
    """The latest body of each URL. `state` is the crawl's, and is only read."""
    from crawler.scheduling.frontier import Frontier
    from crawler.storage.store import PageStore

    store, entries = PageStore(state), Frontier(state).find(urls)
    stored = store.versions(entry.id for entry in entries.values())
    resources = store.read([versions.latest for versions in stored.values() if versions.latest.kind in WITH_BODY], True)
    found = {url: resources[entry.id] for url, entry in entries.items() if entry.id in resources}
    return [
        StoredBody(url, one.content_type, one.digest, one.body) if (one := found.get(url)) else None for url in urls
    ]
