import pytest

from flow.demo.server import serve
from flow.demo.sites import build_sites
from tests.processes import Flows
from tests.whole_flow import checked_results, whole_spec

EXAMPLES = [
    {"title": "Pride and Prejudice", "author": "Jane Austen"},
    {"title": "Madame Bovary", "author": "Gustave Flaubert"},
    {"title": "Alice's Adventures in Wonderland", "author": "Lewis Carroll"},
]


@pytest.fixture(scope="session")
def book_spec():
    """Makes the text of a spec that crawls and mines the demo's sites, which are being served."""
    with serve(build_sites()) as urls:
        dice = "min_support = 3\npool = 2000\nlaps = 5"
        yield lambda flow="", delay="0s": whole_spec(
            list(urls.values()), EXAMPLES, flow=f"workers = 1\n{flow}", crawl=f'delay = "{delay}"', dice=dice
        )


@pytest.fixture(scope="session")
def unbroken(book_spec, tmp_path_factory):
    """What that spec gives when nothing disturbs it."""
    flows = Flows(tmp_path_factory.mktemp("unbroken"))
    flows.run("run", flows.write(book_spec()))
    results = checked_results(flows.folder)
    assert len(results.tuples) > 30
    return results
