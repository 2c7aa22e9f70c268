"""The five programs, each run by the command in its own first comment."""

import re
import shlex
import shutil

import numpy as np
import polars as pl
import pytest

from tests.processes import ROOT, wait_for

EXAMPLES = ROOT / "examples" / "wim"
QUIET = ("--set", "flow.dashboard=false")


@pytest.fixture
def run(flows):
    shutil.copytree(EXAMPLES, flows.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".flow", "out"))

    def run(program, *more, outputs=()):
        command = re.search(r"flow (run .*)", (EXAMPLES / program).read_text().replace("\\\n//", ""))[1]
        flows.run(*shlex.split(command), *QUIET, *more, *(f"--output={name}=out/{name}.csv" for name in outputs))
        return {path.stem: pl.read_csv(path) for path in (flows.folder / "out").iterdir()}

    return run


def pagerank(links, size):
    """Of the nodes 1 to `size`, by solving the linear system."""
    moves = np.zeros((size, size))
    for start, end in links:
        moves[end - 1, start - 1] = 1
    moves[:, moves.sum(axis=0) == 0] = 1
    return np.linalg.solve(np.eye(size) - 0.85 * moves / moves.sum(axis=0), np.full(size, 0.15 / size))


def test_content_evolution(run):
    out = run("content_evolution.wim", outputs=["kids", "kid1", "byBoth"])
    assert out["kids"]["id"].to_list() == [21, 23, 25]
    assert out["kid1"].columns == ["id", "url", "text", "clus", "count"]
    assert out["kid1"].select("id", "url", "count").rows() == [(21, "w.g", 2), (23, "w.i", 1)]
    assert out["byBoth"]["start", "end"].rows() == out["tree"]["start", "end"].rows() == [(1, 21), (3, 23)]


def test_usage_pagerank(run, flows):
    docs = run("usage_pagerank.wim")["docs"]
    assert docs.columns == ["id", "url", "doc", "pr", "upr"]
    assert docs["doc", "pr"].rows() == [(1, 0.45), (2, 0.15), (4, 0), (3, 0.15), (5, 0.25)]
    expected = pagerank([(1, 2), (1, 3), (2, 4), (3, 4), (4, 1)], 4)
    assert docs.sort("doc")["upr"].to_list() == pytest.approx([*expected, 0])
    listing = flows.run("catalog").stdout
    assert "docs: 5 nodes, stored by usage_pagerank" in listing
    assert "visits: 20 links" in listing


def test_linkage_evolution(run):
    out = run("linkage_evolution.wim")
    first = pagerank(pl.read_csv(EXAMPLES / "data" / "s1_links.csv").rows(), 4)
    second = pagerank(pl.read_csv(EXAMPLES / "data" / "s2_links.csv").rows(), 5)
    assert out["dupAvg1"]["url", "avg"].rows() == [("copy.test/green", pytest.approx(first[2]))]
    assert out["uniAvg1"]["url", "avg"].rows() == [("tea.test/oolong", pytest.approx(first[3]))]
    assert out["dupAvg2"]["url", "avg2"].rows() == [("copy.test/green", pytest.approx(second[4]))]
    assert out["uniAvg2"]["url", "avg2"].rows() == [("tea.test/oolong", pytest.approx(second[1]))]


def test_query_statistics(run):
    queries = run("query_statistics.wim")["queries"]
    assert queries.columns == ["id", "query", "queryId", "numClick", "numSp", "numSes", "numOne", "mostOne"]
    assert queries.rows() == [
        (1, "green tea", 1, 6, 1, 4, 3, 2),
        (2, "teapot", 2, 4, 3, 1, 1, 1),
        (3, "buy kettle", 3, 1, 1, 0, 0, 0),
    ]


def test_judging_pool(run):
    pool = run("judging_pool.wim", "--set", "byText.top=1", "--set", "byMix.top=1")["pool"]
    assert pool.columns == ["start", "end", "tf", "tf2"]
    assert pool["start", "end"].rows() == [(1, 1), (2, 4), (1, 2)]


@pytest.mark.parametrize(("threshold", "is_killed"), [(1, False), (20, True)])
def test_usage_pagerank_of_wikispeedia(flows, shared, threshold, is_killed):
    data = shared / "data" / "algebra" / "wikispeedia"
    web = pl.read_csv(data / "pages.csv").join(pl.read_csv(data / "expected.csv"), on="id")
    web.select("url", pr="pagerank").write_csv(flows.folder / "web.csv")
    clicks = pl.read_csv(data / "clicks.csv").join(web, left_on="doc", right_on="id", maintain_order="left")
    clicks.select("session", "doc", "url").write_csv(flows.folder / "clicks.csv")
    shutil.copy(EXAMPLES / "usage_pagerank.wim", flows.folder)
    command = ["run", "usage_pagerank.wim", "--input", "clicks=clicks.csv", "--input", "web=web.csv", *QUIET]
    command += ["--set", f"common.value={threshold}"]
    if is_killed:
        process = flows.start(*command, "--set", "flow.checkpoint=50ms")
        wait_for(lambda: process.poll() is not None or any(flows.folder.glob(".flow/catalog/.visits.*")))
        process.kill()
        process.wait()
    flows.run(*command)

    docs = pl.read_parquet(flows.folder / ".flow" / "catalog" / "docs.parquet")
    expected = dict(pl.read_csv(data / f"expected_usage_pagerank_gt{threshold}.csv").rows())
    assert docs.height == 4061
    assert dict(docs.filter(pl.col("upr") > 0)["doc", "upr"].rows()) == pytest.approx(expected, rel=1e-6)
    assert dict(docs["doc", "pr"].rows()).items() <= dict(web["id", "pagerank"].rows()).items()
