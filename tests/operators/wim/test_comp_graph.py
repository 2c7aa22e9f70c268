import random
from pathlib import Path

import polars as pl
import pytest

import flow
from flow.memory import Feed
from flow.spec.spec import Spec
from flow.testing import run_spec
from tests.operators.wim.naive_text import nodes, random_texts, scorer

LINKS = {"start": pl.Int64, "end": pl.Int64}


def comp_graph(rounds, batch_rows=1000, restarts=0, **options):
    """Each round is (links, start nodes, end nodes). Without end nodes, the links stay among the start nodes."""
    spec = Spec.empty("test", Path.cwd())
    links, *sides = map(list, zip(*rounds, strict=True))
    for name, frames in zip(("starts", "ends"), sides, strict=False):
        spec.add(name, Feed, rounds=frames, batch_rows=batch_rows)
    references = {"start": "starts.main", "end": "ends.main" if sides[1:] else "starts.main"}
    spec.add(
        "links", Feed, rounds=links, batch_rows=batch_rows, shape=flow.Shape(LINKS, references=references, padded=True)
    )
    spec.add("scored", "comp_graph", input="links", **options)
    return run_spec(spec, ["scored"], restarts=restarts)["scored"]


def test_total_on_urls_marks_the_pages_that_did_not_move():
    old = pl.DataFrame({"id": [1, 3, 4], "url": ["w.a", "w.c", "w.d"]})
    new = pl.DataFrame({"id": [21, 23, 24], "url": ["w.x", "w.y", "w.d"]})
    links = pl.DataFrame({"start": [1, 2, 3, 4], "end": [21, None, 23, 24]})
    scored = comp_graph([(links, old, new)], method="total", start_text="url", end_text="url")
    assert scored.rows() == [(1, 21, 0), (2, None, None), (3, 23, 0), (4, 24, 1)]


@pytest.mark.parametrize("method", ["and", "or", "tfidf", "bm25", "total", "shingles", "containment"])
def test_agrees_with_the_definitions(method):
    rng, texts = random.Random(method), random_texts(method, 40)
    pairs = [(rng.randrange(20), rng.randrange(30)) for _ in range(200)]
    starts, ends, score = texts[:20], texts[10:], scorer(method, texts[10:], 2)
    links = pl.DataFrame(pairs, LINKS, orient="row")
    scored = comp_graph([(links, nodes(starts, 0), nodes(ends, 0))], method=method, shingle_size=2)
    assert scored["sim"].to_list() == pytest.approx([score(starts[start], ends[end]) for start, end in pairs])
    assert scored["sim"].sum() > 0


def test_batches_restarts_and_earlier_rounds_change_nothing():
    """The shared suite feeds ports without families, which this operator cannot do without."""
    links = pl.DataFrame({"start": [1 + n % 7 for n in range(30)], "end": [1 + n % 11 for n in range(30)]})
    round, other = (links, nodes(random_texts(3, 11))), (links.head(5), nodes(random_texts(4, 6)))
    plain = comp_graph([round], method="bm25")
    assert plain["sim"].sum() > 0
    assert comp_graph([other, round], batch_rows=3, restarts=14, method="bm25").equals(plain)
    assert comp_graph([(links.clear(), round[1].clear())], method="bm25").is_empty()
    assert comp_graph([(links, round[1].clear())], method="bm25")["sim"].to_list() == [0] * 30


def test_links_without_nodes_are_explained():
    with pytest.raises(flow.SpecError, match="have no attributes; say which they are"):
        flow.run_operator("comp_graph", {"method": "total"}, pl.DataFrame(schema=LINKS))
