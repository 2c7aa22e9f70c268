"""Crawlee's Playwright crawler on the system's Chromium, which waits for each page's heading: OUT.jsonl SEED"""

import asyncio
import json
import shutil
import sys

from crawlee import ConcurrencySettings
from crawlee.crawlers import PlaywrightCrawler, PlaywrightCrawlingContext
from crawlee.storage_clients import MemoryStorageClient

LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


async def main(out: str, seed: str) -> None:
    assert seed.startswith("http://127.0.0.1:")
    crawler = PlaywrightCrawler(
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(min_concurrency=6, desired_concurrency=6, max_concurrency=6),
        browser_launch_options={
            "executable_path": shutil.which("chromium"),
            "chromium_sandbox": False,
            "args": [LOOPBACK_ONLY, "--disable-gpu"],
        },
        fingerprint_generator=None,
        use_session_pool=False,
        retry_on_blocked=False,
        configure_logging=False,
    )

    @crawler.router.default_handler
    async def handle(context: PlaywrightCrawlingContext) -> None:
        await context.page.wait_for_selector("h1")
        print(json.dumps({"url": context.request.url, "text": await context.page.inner_text("body")}), file=file)
        await context.enqueue_links()

    with open(out, "w") as file:
        await crawler.run([seed])


asyncio.run(main(*sys.argv[1:]))
