import random
from dataclasses import replace

import polars as pl
import pytest

import flow
from operators.wim.ops.comp_graph import CompGraph
from tests.conformance import check_conformance
from tests.operators.wim.flows import Algebra
from tests.operators.wim.naive_text import nodes, random_texts, scorer

LINKS = {"start": pl.Int64, "end": pl.Int64}


def comp_graph(links, starts, ends, **options):
    algebra = Algebra().feed("starts", starts).feed("ends", ends)
    return (
        algebra.links("links", links, "starts", "ends").add("out", "comp_graph", "links", **options).run("out")["out"]
    )


def test_total_on_urls_marks_the_pages_that_did_not_move():
    old = pl.DataFrame({"id": [1, 3, 4], "url": ["w.a", "w.c", "w.d"]})
    new = pl.DataFrame({"id": [21, 23, 24], "url": ["w.x", "w.y", "w.d"]})
    links = pl.DataFrame({"start": [1, 2, 3, 4], "end": [21, None, 23, 24]})
    scored = comp_graph(links, old, new, method="total", start_text="url", end_text="url")
    assert scored.rows() == [(1, 21, 0), (2, None, None), (3, 23, 0), (4, 24, 1)]


@pytest.mark.parametrize("method", ["and", "or", "tfidf", "bm25", "total", "shingles", "containment"])
def test_agrees_with_the_definitions(method):
    rng, texts = random.Random(method), random_texts(method, 40)
    pairs = [(rng.randrange(20), rng.randrange(30)) for _ in range(200)]
    starts, ends, score = texts[:20], texts[10:], scorer(method, texts[10:], 2)
    links = pl.DataFrame(pairs, LINKS, orient="row")
    scored = comp_graph(links, nodes(starts, 0), nodes(ends, 0), method=method, shingle_size=2)
    assert scored["sim"].to_list() == pytest.approx([score(starts[start], ends[end]) for start, end in pairs])
    assert scored["sim"].sum() > 0


class AmongPages(CompGraph):
    """The shared suite feeds ports without families, so this says that the links are among the rows of `end`."""

    ports = (flow.Port("input"), flow.Port("end"))

    def plan(self, plan):
        references = dict.fromkeys(LINKS, plan.inputs["end"].origin)
        plan.rewire("input", replace(plan.input, references=references))
        super().plan(plan)


def test_conformance():
    links = pl.DataFrame({"start": [1 + n % 7 for n in range(30)], "end": [1 + n % 11 for n in range(30)]})
    outcome = check_conformance(AmongPages, {"method": "bm25"}, {"input": links, "end": nodes(random_texts(3, 11))})
    assert outcome["main"]["sim"].sum() > 0


def test_a_node_that_is_not_listed_has_no_text():
    links = pl.DataFrame({"start": [1], "end": [1]})
    assert comp_graph(links, nodes(["a"]), nodes([]), method="bm25")["sim"].to_list() == [0]


def test_links_without_nodes_are_explained():
    with pytest.raises(flow.SpecError, match="have no attributes; say which they are"):
        flow.run_operator("comp_graph", {"method": "total"}, pl.DataFrame(schema=LINKS))
