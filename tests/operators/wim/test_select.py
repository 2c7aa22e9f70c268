import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.conformance import check_conformance
from tests.operators.wim.flows import Algebra
from tests.operators.wim.relations import conditions, samples

RANKS = pl.DataFrame({"id": [1, 2, 3], "pr": [0.3, 0.5, 0], "u.pr": [0.1, 0.2, 0.4], "url": ["a", "b", "c"]})
RESULTS = pl.DataFrame({"start": [1] * 5 + [2] * 5, "end": range(11, 21), "sim": [3, 9, 1, 9, 4, 5, 6, 7, 8, 0]})


def test_two_attributes_are_compared():
    outcome = check_conformance("select", {"attribute": "pr", "compare": ">", "other": "u.pr"}, RANKS)
    assert outcome["main"]["id"].to_list() == [1, 2]


def test_top_applies_to_each_start():
    outcome = check_conformance("select", {"attribute": "sim", "top": 2}, RESULTS)
    assert outcome["main"].rows() == [(1, 12, 9), (1, 14, 9), (2, 19, 8), (2, 18, 7)]


def test_top_survives_restarts_among_nodes_and_in_lists():
    nodes = RESULTS.select("sim", id="end")
    outcome = check_conformance("select", {"attribute": "sim", "top": 2, "order": "lowest"}, nodes)
    assert outcome["main"]["id"].to_list() == [20, 13]
    algebra = Algebra(batch_rows=2).links("hits", RESULTS, together=True)
    assert algebra.add("top", "select", "hits", attribute="sim", top=1).rows("top", "end", restarts=9) == [(12,), (19,)]


@given(samples, conditions, st.sampled_from(["==", "!=", "<", "<=", ">", ">="]), st.sampled_from([2, 1.5, "y"]))
def test_comparisons_agree_with_python(sample, conditions, compare, operand):
    options = {"attribute": "x", "compare": compare, "other" if operand == "y" else "value": operand}
    expected = [row for row in sample.tuples if row["x"] is not None and eval(f"x {compare} {operand}", dict(row))]
    assert conditions.run("select", options, sample, columns=sample.columns) == expected


@given(samples, conditions, st.integers(1, 4), st.sampled_from(["highest", "lowest"]))
def test_top_agrees_with_a_stable_sort(sample, conditions, top, order):
    ranked = type(sample)([row for row in sample.tuples if row["x"] is not None], sample.kind)
    lists = [sorted(rows, key=lambda row: row["x"], reverse=order == "highest") for rows in ranked.scopes()]
    actual = conditions.run("select", {"attribute": "x", "top": top, "order": order}, sample, columns=sample.columns)
    assert actual == [row for rows in lists for row in rows[:top]]


def test_text_and_truth_values_can_be_compared():
    algebra = Algebra().feed("pages", RANKS.with_columns(changed=pl.col("id") > 1))
    algebra.add("others", "select", "pages", attribute="url", compare="!=", value="b")
    algebra.add("changed", "select", "others", attribute="changed", value=1)
    assert algebra.rows("changed", "id") == [(3,)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"attribute": "url", "compare": "<", "value": "b"}, "text can be compared only with == and !="),
        ({"attribute": "url", "value": 1}, "put it in quotes"),
        ({"attribute": "pr", "other": "url"}, '"pr" holds decimal numbers, but "url" holds text'),
        ({"attribute": "url", "top": 1}, "must hold numbers, but it holds text"),
        ({"attribute": "upr", "top": 1}, 'has no attribute "upr"; did you mean "u.pr"?'),
        ({"attribute": "pr"}, "exactly one of value, other and top"),
    ],
)
def test_mistakes_are_found_before_the_run(options, message):
    assert message in Algebra().feed("pages", RANKS).add("some", "select", "pages", **options).mistakes()
