"""Crawls with real worker processes."""

import json
import os
import signal

import pytest

from flow.runtime.workers.local import LocalWorkers
from tests.crawler import fetchers
from tests.crawler.crawls import stop_when, until
from tests.crawler.sites import page


@pytest.fixture
def crawl(crawl, monkeypatch):
    monkeypatch.setattr("flow.runtime.run.LocalWorkers", LocalWorkers)
    return crawl


def hub(size):
    return {"/": page(*(f"/{n}" for n in range(size))), "*": page()}


def test_a_page_that_kills_workers_becomes_an_error_row(serve, crawl, monkeypatch):
    fetchers.install(crawl.folder, monkeypatch)
    result = crawl(serve(hub(9)), connections=4, fetcher="crashing", flow={"workers": 1})
    assert result.paths == ["/", *(f"/{n}" for n in range(9) if n != 3)]
    assert result.errors == {"/3": "it kills or hangs the worker that reads it"}


def test_the_workers_that_a_page_has_killed_are_remembered_across_a_restart(serve, crawl, monkeypatch):
    fetchers.install(crawl.folder, monkeypatch)
    site = serve({"/": page("/3"), "*": page()})

    def third_time_hangs(request):
        return site.closing.wait() and None if len(site.asked("/3")) == 3 else page()

    site.pages["/3"] = third_time_hangs
    options = {"fetcher": "crashing", "flow": {"workers": 1}}
    crawl(site, during=stop_when(lambda counts: len(site.asked("/3")) == 3), **options)
    assert list(crawl(site, **options).errors) == ["/3"]
    assert len(site.asked("/3")) == 4


def test_another_package_adds_a_fetcher(crawl, monkeypatch):
    fetchers.install(crawl.folder, monkeypatch)
    pages = {"/": page("/a", "/big", "/broken"), "/a": page(text="A"), "/big": "x" * 2000}
    result = crawl("http://archive.invalid/", fetcher="canned", fetcher_options=pages, max_size="1kB")
    assert result.texts == {"/": "", "/a": "A"}
    assert result.errors["/broken"] == "the archive lacks it" and "max_size" in result.errors["/big"]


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
