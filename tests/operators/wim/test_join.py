import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.conformance import check_conformance
from tests.operators.wim.flows import Algebra, little_memory
from tests.operators.wim.relations import conditions, samples

DOCS = pl.DataFrame({"id": [1, 2, 3, 4], "url": ["w.a", "w.b", "w.c", "w.a"]})
WEB = pl.DataFrame({"id": [7, 8, 9], "url": ["w.b", "w.a", "w.b"], "pr": [0.5, 0.3, 0.9]})


@pytest.mark.parametrize("is_short", [False, True])
def test_the_first_match_wins_and_the_rest_get_the_default(is_short):
    inputs = {"left": DOCS, "right": pl.concat([WEB] * 5)}
    with little_memory(is_short):
        outcome = check_conformance("join", {"on": "url", "attribute": "pr", "default": 0.0}, inputs)
    assert outcome["main"]["pr"].to_list() == [0.3, 0.5, 0.0, 0.3]


@given(samples, samples, conditions, st.sampled_from([("x", "x"), ("word", "word"), ("x", "y"), ("link", "link")]))
def test_join_agrees_with_nested_loops(left, right, conditions, keys):
    if keys[0] == "link" and "node" in (left.kind, right.kind):
        keys = left.ids[-1], right.ids[0]
    a, b = (["start", "end"] if key == "link" else [key] for key in keys)

    def copy(row):
        key = [row[name] for name in a]
        matches = (other for other in right.tuples if None not in key and key == [other[name] for name in b])
        return next(matches, {"word": "none"})["word"]

    options = {"on": keys[0], "right_on": keys[1], "attribute": "word", "default": "none", "into": "z"}
    actual = conditions.run("join", options, left, right, columns=[*left.columns, "z"])
    assert actual == [row | {"z": copy(row)} for row in left.tuples]


def test_one_relation_can_feed_both_sides_through_narrow_channels():
    algebra = Algebra(batch_rows=5).feed("n", {"id": range(100), "next": range(1, 101)})
    algebra.add("j", "join", "n", "n", on="next", right_on="id", attribute="next", default=0, into="after")
    assert algebra.rows("j", "after") == [(n,) for n in [*range(2, 101), 0]]


def test_a_copied_id_is_a_foreign_key():
    algebra = Algebra().feed("docs", DOCS).feed("web", WEB)
    algebra.add("j", "join", "docs", "web", on="url", attribute="id", default=0, into="page")
    assert algebra.rows("j", "page", "page.pr") == [(8, 0.3), (7, 0.5), (0, None), (8, 0.3)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"on": "url", "right_on": "pr", "default": 0}, "holds text, which never equal the decimal numbers"),
        ({"on": "url", "default": "0"}, "write a number, without quotes"),
        ({"on": "url"}, 'needs the option "default"'),
    ],
)
def test_mistakes_are_found_before_the_run(options, message):
    algebra = Algebra().feed("docs", DOCS).feed("web", WEB)
    assert message in algebra.add("j", "join", "docs", "web", attribute="pr", **options).mistakes()
