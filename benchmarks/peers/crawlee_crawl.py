"""Crawlee's plain HTTP crawler, parsing with selectolax as the other entrants do: OUT.jsonl SEED..."""

import asyncio
import json
import sys
from contextlib import suppress

import ada_url
from crawlee import ConcurrencySettings, Request
from crawlee.crawlers import HttpCrawler, HttpCrawlingContext
from crawlee.storage_clients import MemoryStorageClient
from selectolax.lexbor import LexborHTMLParser


async def main(out: str, *seeds: str) -> None:
    assert all(seed.startswith("http://127.") for seed in seeds)
    seen = set(seeds)
    crawler = HttpCrawler(
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(min_concurrency=32, desired_concurrency=64, max_concurrency=64),
        respect_robots_txt_file=True,
        use_session_pool=False,
        retry_on_blocked=False,
        max_request_retries=0,
        configure_logging=False,
    )

    @crawler.router.default_handler
    async def handle(context: HttpCrawlingContext) -> None:
        if "html" not in context.http_response.headers.get("content-type", ""):
            return
        url = context.request.loaded_url or context.request.url
        tree = LexborHTMLParser((await context.http_response.read()).decode(errors="replace"))
        title, text = tree.css_first("title"), tree.body.text(separator=" ") if tree.body else ""
        print(json.dumps({"url": url, "title": title and title.text(), "text": text}), file=file)
        targets = {link.attrs.get("href") or "" for link in tree.css("a[href]")}
        targets |= {tag.attrs["content"].partition("=")[2] for tag in tree.css("meta[http-equiv=refresh][content]")}
        found = set()
        for target in {target.partition("#")[0] for target in targets}:
            with suppress(ValueError):
                found.add(ada_url.join_url(url, target))
        if new := [link for link in found - seen if link.startswith(seeds)]:
            seen.update(new)
            await context.add_requests([Request.from_url(link, unique_key=link) for link in new])

    with open(out, "w") as file:
        await crawler.run(list(seeds))


asyncio.run(main(*sys.argv[1:]))
