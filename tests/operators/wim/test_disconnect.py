from itertools import product

import polars as pl
import pytest

import flow
from tests.conformance import check_conformance
from tests.operators.wim.graphs import links, listing_every_node, random_pairs


def disconnect(graph, components="connected"):
    return flow.run_operator("disconnect", {"components": components}, graph)["main"]


def test_a_node_without_links_is_its_own_component():
    graph = links((1, 5), (2, 6), (3, None), (4, None))
    assert check_conformance("disconnect", {}, graph)["main"].rows() == [(1, 1), (2, 2), (3, 3), (4, 4), (5, 1), (6, 2)]


@pytest.mark.parametrize("components", ["connected", "strong"])
@pytest.mark.parametrize("spacing", [1, 10**15])
def test_agrees_with_reachability(components, spacing):
    pairs = random_pairs(spacing, 25, 45 if components == "strong" else 20, spacing)
    ids = sorted({id for pair in pairs for id in pair})
    reach = {*pairs, *((id, id) for id in ids), *(pair[::-1] for pair in pairs if components == "connected")}
    for via, start, end in product(ids, repeat=3):
        if (start, via) in reach and (via, end) in reach:
            reach.add((start, end))
    expected = [(id, min(other for other in ids if {(id, other), (other, id)} <= reach)) for id in ids]
    assert disconnect(links(*pairs), components).rows() == expected


@pytest.mark.parametrize("name", ["hollins", "polblogs", "wikispeedia"])
def test_real_graphs(shared, name):
    folder = shared / "data/algebra" / name
    graph, expected = (
        listing_every_node(folder / "links.csv", folder / "pages.csv"),
        pl.read_csv(folder / "expected.csv"),
    )
    assert disconnect(graph).rows() == expected.select("id", "wcc").rows()
    assert disconnect(graph, "strong").rows() == expected.select("id", "scc").rows()


@pytest.mark.parametrize("name", ["example-directed", "example-undirected", "wcc-dir", "wcc-undir"])
def test_ldbc(shared, name):
    stem = shared / "data/algebra/ldbc" / name
    graph = listing_every_node(f"{stem}.links.csv", f"{stem}.nodes.csv")
    assert disconnect(graph).rows() == pl.read_csv(f"{stem}.expected_wcc.csv").rows()
