"""Crawls with real worker processes."""

import json
import os
import signal

import pytest

from crawler.fetching import visits
from crawler.fetching.visits import visit as real_visit
from flow.runtime.workers.local import LocalWorkers
from tests.crawler.crawls import until
from tests.crawler.sites import page


@pytest.fixture
def crawl(crawl, monkeypatch):
    monkeypatch.setattr("flow.runtime.run.LocalWorkers", LocalWorkers)
    return crawl


async def fetch_or_crash(settings, lease):
    report = await real_visit(settings, lease)
    if any(request.url.endswith("/3") for request in lease.targets[: len(report.visits)]):
        os._exit(1)
    return report


def hub(size):
    return {"/": page(*(f"/{n}" for n in range(size))), "*": page()}


def test_a_page_that_kills_workers_becomes_an_error_row(serve, crawl, monkeypatch):
    monkeypatch.setattr(visits, "visit", fetch_or_crash)
    result = crawl(serve(hub(9)), connections=4, flow={"workers": 1})
    assert result.paths == ["/", *(f"/{n}" for n in range(9) if n != 3)]
    assert result.errors == {"/3": "it kills or hangs the worker that reads it"}


def test_the_delay_holds_across_workers_and_when_one_is_killed(serve, crawl):
    sites = [serve(hub(8)) for _ in range(4)]

    async def kill(run):
        await until(lambda: len(sites[0].hits) > 4)
        os.kill(run.workers.status()[0].pid, signal.SIGKILL)

    result = crawl(*sites, delay="40ms", connections=4, during=kill, flow={"workers": 2})
    assert result["main"]["url"].n_unique() == len(result.paths) == 36
    assert min(gap for site in sites for gap in site.gaps) >= 0.04


def test_the_command_crawls_to_a_file_and_exits_1_without_a_page(serve, flows):
    site = serve({})
    flows.write(f"""
        flow = {{dashboard = false, workers = 1}}
        operators.web = {{type = "crawl", seeds = ["{site.host}"], delay = "0s"}}
        operators.save = {{type = "write", input = "web", path = "pages.jsonl"}}
    """)
    assert f"the crawl got no page: {site.url}/: HTTP 404" in flows.run("run", "spec.toml", status=1).stderr
    site.pages = {"/": "<title>Home</title>"}
    flows.run("run", "spec.toml")
    assert json.loads((flows.folder / "pages.jsonl").read_text())["title"] == "Home"
