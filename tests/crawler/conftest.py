import pytest

from tests.crawler.crawls import Crawls, ThreadWorkers
from tests.crawler.sites import Site
from tests.crawler.virtual_time import VirtualTime


@pytest.fixture
def serve():
    """Starts a `Site` from its pages."""
    sites = []

    def start(pages, **how):
        sites.append(Site(pages, **how))
        return sites[-1]

    yield start
    for site in sites:
        site.close()


@pytest.fixture
def crawl(tmp_path, monkeypatch):
    """Runs a crawl on the real runtime, again on the same state each time it is called."""
    monkeypatch.setattr("flow.runtime.run.LocalWorkers", ThreadWorkers)
    return Crawls(tmp_path)


@pytest.fixture
def time(monkeypatch):
    """Puts the crawl and the servers' logs on a virtual clock."""
    return VirtualTime(monkeypatch)
