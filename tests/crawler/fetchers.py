"""Fetchers as another package would add them."""

import os

import flow
from crawler.fetching import Answer, Failure, Fault, Fetcher
from crawler.fetching.http import HttpFetcher


class Canned(Fetcher):
    """Answers from its options, without a network."""

    async def fetch(self, request):
        path = "/" + request.url.split("/", 3)[3]
        if path == "/broken":
            raise Failure(Fault.FINAL, "the archive lacks it")
        html = self.settings.options.get(path)
        return Answer(200, [("Content-Type", "text/html")], html.encode()) if html else Answer(404, [])


class Crashing(HttpFetcher):
    async def fetch(self, request):
        answer = await super().fetch(request)
        return os._exit(1) if request.url.endswith("/3") else answer


def install(folder, monkeypatch):
    (info := folder / "site" / "fetchers-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: fetchers\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        f"[flow.fetchers]\ncanned = {__name__}:Canned\ncrashing = {__name__}:Crashing"
    )
    monkeypatch.syspath_prepend(info.parent)
    flow.registered.cache_clear()
