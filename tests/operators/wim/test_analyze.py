import random

import numpy as np
import polars as pl
import pytest

import flow
from tests.conformance import check_conformance
from tests.operators.wim.graphs import links, listing_every_node, random_pairs


def analyze(graph, **options):
    return flow.run_operator("analyze", options, graph)["main"]


def test_indegree_counts_a_repeated_link_once_and_a_self_link():
    graph = links((3, 1), (3, 1), (1, 1), (2, 3), (9, None))
    found = check_conformance("analyze", {"method": "indegree"}, graph)["main"]
    assert found.to_dict(as_series=False) == {"id": [1, 2, 3, 9], "indegree": [2, 0, 1, 0]}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_agrees_with_linear_algebra(weighted, seed):
    pairs, rng = random_pairs(seed, count=35, spacing=1000**seed), random.Random(seed)
    weights, ids = [rng.randrange(4) for _ in pairs], sorted({id for pair in pairs for id in pair})
    size, matrix = len(ids), np.zeros((len(ids), len(ids)))
    for (start, end), weight in zip(pairs, weights, strict=True):
        place = ids.index(start), ids.index(end)
        matrix[place] = matrix[place] + weight if weighted else 1
    steps = np.array([row / row.sum() if row.any() else np.full(size, 1 / size) for row in matrix])
    left, _, right = np.linalg.svd(matrix)
    expected = {
        "pagerank": np.linalg.solve(np.eye(size) - 0.85 * steps.T, np.full(size, 0.15 / size)),
        "hub": left[:, 0] / left[:, 0].sum(),
        "authority": right[0] / right[0].sum(),
        "indegree": matrix.sum(axis=0),
    }
    graph = links(*pairs).with_columns(n=pl.Series(weights))
    for method, scores in expected.items():
        found = analyze(graph, method=method, weight="n" if weighted else None, into="score")
        assert found["id"].to_list() == ids
        assert found["score"].to_numpy() == pytest.approx(scores, abs=1e-8)


def test_one_hits_iteration_starts_from_equal_hubs():
    graph = links((1, 2), (1, 3), (2, 3))
    assert analyze(graph, method="authority", iterations=1)["authority"].to_list() == pytest.approx([0, 1 / 3, 2 / 3])
    assert analyze(graph, method="hub", iterations=1)["hub"].to_list() == pytest.approx([3 / 5, 2 / 5, 0])


@pytest.mark.parametrize("method", ["pagerank", "hub"])
def test_nodes_without_any_links_score_alike(method):
    assert analyze(links((1, None), (2, None)), method=method, into="score")["score"].to_list() == [0.5, 0.5]


def test_a_bad_weight_is_reported():
    graph = links((1, 2), (1, 3), (2, 3), (4, None)).with_columns(n=pl.Series([2, -1, None, None]))
    outcome = flow.run_operator("analyze", {"method": "indegree", "weight": "n"}, graph)
    assert outcome["main"]["indegree"].to_list() == [0, 2, 0, 0]
    assert outcome["errors"]["reason"].to_list() == ["its weight is -1", "its weight is missing"]


@pytest.mark.parametrize("name", ["hollins", "polblogs", "wikispeedia"])
def test_real_graphs(shared, name):
    folder = shared / "data/algebra" / name
    graph = listing_every_node(folder / "links.csv", folder / "pages.csv")
    expected = pl.read_csv(folder / "expected.csv", infer_schema_length=None)
    for method in ("pagerank", "indegree", "authority", "hub"):
        found = analyze(graph, method=method, into="score")
        assert found["id"].equals(expected["id"])
        assert abs(found["score"] - expected[method]).max() < 1e-9


def test_hollins_after_ten_iterations(shared):
    found = analyze(pl.read_csv(shared / "data/algebra/hollins/links.csv"), iterations=10)
    best = found.sort("pr", descending=True).head(3).with_columns(pl.col("pr").round(9))
    assert best.rows() == [(2, 0.020342191), (37, 0.009487376), (38, 0.008793044)]


@pytest.mark.parametrize(
    ("name", "iterations"), [("example-directed", 2), ("example-undirected", 2), ("pr-dir", 14), ("pr-undir", 26)]
)
def test_ldbc(shared, name, iterations):
    stem = shared / "data/algebra/ldbc" / name
    found = analyze(listing_every_node(f"{stem}.links.csv", f"{stem}.nodes.csv"), iterations=iterations)
    assert dict(found.rows()) == pytest.approx(dict(pl.read_csv(f"{stem}.expected_pr.csv").rows()), rel=1e-5)
