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
    latest = {id: versions.latest for id, versions in store.versions(entry.id for entry in entries.values()).items()}
    bodies = store.bodies([version for version in latest.values() if version.kind in WITH_BODY])
    found = {}
    for url, entry in entries.items():
        if entry.id in bodies:
            compressed, content_type = bodies[entry.id]
            found[url] = StoredBody(url, content_type, latest[entry.id].digest, compressed)
    return [found.get(url) for url in urls]
