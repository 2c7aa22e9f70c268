from collections import Counter, defaultdict
from itertools import combinations, pairwise

import polars as pl
import pytest

import flow
from operators.wim.ops import relink as module
from tests.conformance import check_conformance
from tests.operators.wim.graphs import links, random_pairs


def relink(graph, batch_rows=None, **options):
    return flow.run_operator("relink", options, graph, batch_rows=batch_rows)["main"]


def labelled(found, label):
    return found.filter(w=label).select("start", "end").rows()


def test_cocitation_of_one_list():
    graph = links((1, 1), (1, 2), (1, 4))
    assert labelled(relink(graph, method="cocitation"), 1) == [(1, 2), (2, 4)]
    assert labelled(relink(graph, method="cocitation", reach="all"), 1) == [(1, 2), (1, 4), (2, 4)]


@pytest.mark.parametrize("method", ["cocitation", "coupling"])
@pytest.mark.parametrize("direction", ["single", "both"])
@pytest.mark.parametrize("reach", ["adjacent", "all"])
def test_agrees_with_pairing_each_list(method, direction, reach, monkeypatch):
    monkeypatch.setattr(module, "_LINKS_AT_ONCE", 9)
    pairs, lists = random_pairs(reach + method, 6, 60), defaultdict(list)
    for pair in pairs:
        key, member = pair if method == "cocitation" else pair[::-1]
        lists[key].append(member)
    new = [pair for each in lists.values() for pair in (combinations(each, 2) if reach == "all" else pairwise(each))]
    new += [pair[::-1] for pair in new if direction == "both"]
    found = relink(links(*pairs), 25, method=method, direction=direction, reach=reach)
    assert labelled(found, 0) == pairs
    assert Counter(labelled(found, 1)) == Counter(pair for pair in new if pair[0] != pair[1])


@pytest.mark.parametrize("seed", range(3))
def test_transitivity_adds_each_missing_pair_once(seed):
    pairs = random_pairs(seed, count=30, spacing=100**seed)
    new = {(a, d) for a, b in pairs for c, d in pairs if b == c and a != d} - set(pairs)
    found = relink(links(*pairs), method="transitivity")
    assert labelled(found, 0) == pairs
    assert labelled(found, 1) == sorted(new)


@pytest.mark.parametrize("options", [{"method": "transitivity"}, {"method": "cocitation", "reach": "all"}])
def test_labels_and_lone_nodes_are_kept(options):
    graph = links((7, None), (1, 2), (1, 3), (2, 4), (3, None), (1, 5), (9, None)).with_columns(anchor=pl.lit("a"))
    found = check_conformance("relink", options, graph)["main"]
    lone = [7, 3, 9] if options["method"] == "transitivity" else [7, 9]
    assert found.filter(pl.col("end").is_null())["start"].to_list() == lone
    assert set(found.drop_nulls("end").select("w", "anchor").rows()) == {(0, "a"), (1, None)}


def test_wikispeedia_steps(shared):
    visits = pl.read_csv(shared / "data/algebra/wikispeedia/clicks.csv").select(start="session", end="doc")
    steps = Counter(labelled(relink(visits, 20_000, method="cocitation"), 1))
    assert (steps.total(), len(steps), max(steps.values())) == (104_420, 36_467, 290)


def test_a_hub_is_refused_where_its_pairs_would_explode():
    spokes = pl.DataFrame({"start": 0, "end": range(1, 100_001)}, {"start": pl.Int64, "end": pl.Int64})
    assert relink(spokes, method="cocitation")["w"].sum() == 99_999
    with pytest.raises(flow.FlowError, match='more than 50,000,000 links; use reach = "adjacent"'):
        relink(spokes, method="cocitation", reach="all")
    with pytest.raises(flow.FlowError, match="more than 50,000,000 links; select fewer"):
        relink(pl.concat([spokes, spokes.select(start="end", end="start")]), method="transitivity")
