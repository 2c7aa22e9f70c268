import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import flow
from tests.conformance import check_conformance
from tests.operators.wim.flows import Algebra
from tests.operators.wim.relations import conditions, links, samples

OPERATIONS = {
    "sum": lambda x, y: x + y,
    "difference": lambda x, y: x - y,
    "multiplication": lambda x, y: x * y,
    "division": lambda x, y: x / y,
    "mod": lambda x, y: x % y,
    "average": lambda x, y: (x + y) / 2,
    "stddev": lambda x, y: abs(x - y) / 2,
    "percentage": lambda x, y: 100 * x / y,
}
PAIRS = pl.DataFrame({"id": [1, 2, 3, 4], "x": [7, -7, 2**62, None], "y": [2, 0, 4, 0]})


@pytest.mark.parametrize("operation", OPERATIONS)
def test_each_operation_agrees_with_python_in_value_and_type(operation):
    algebra = Algebra().feed("n", {"x": [7, -7, 0, 9], "y": [-2, 3, 5, -9]})
    algebra.add("a", "calculate", "n", operation=operation, attribute="x", other="y", into="pair")
    algebra.add("b", "calculate", "a", operation=operation, attribute="x", value=-2.5, into="constant")
    for x, y, pair, constant in algebra.rows("b", "x", "y", "pair", "constant"):
        expected = OPERATIONS[operation](x, y)
        assert (pair, type(pair)) == (pytest.approx(expected), type(expected))
        assert constant == pytest.approx(OPERATIONS[operation](x, -2.5))


@given(samples, conditions, st.sampled_from(["normalize", "percentage"]))
def test_scopes_are_the_column_or_each_list(sample, conditions, operation):
    attribute, expected = "x" if operation == "normalize" else "y", {}
    for rows in sample.scopes():
        values = [row[attribute] for row in rows if row[attribute] is not None]
        for row in rows:
            if (x := row[attribute]) is None:
                expected[id(row)] = None
            elif operation == "percentage":
                expected[id(row)] = 100 * x / sum(values)
            else:
                expected[id(row)] = (x - min(values)) / (max(values) - min(values)) if len(set(values)) > 1 else 1
    options = {"operation": operation, "attribute": attribute, "into": "z"}
    actual = conditions.run("calculate", options, sample, columns=[*sample.columns, "z"])
    assert actual == [row | {"z": pytest.approx(expected[id(row)])} for row in sample.tuples]


@pytest.mark.parametrize("options", [{"operation": "normalize"}, {"operation": "mod", "value": 3}])
def test_conformance(options):
    check_conformance("calculate", {"attribute": "x", "into": "x", **options}, PAIRS)


def test_division_by_zero_names_the_tuple():
    options = {"operation": "division", "attribute": "x", "other": "y", "into": "z"}
    with pytest.raises(flow.FlowError, match="division by zero at tuple 2"):
        flow.run_operator("calculate", options, PAIRS)
    outcome = flow.run_operator("calculate", options | {"on_error": "skip"}, PAIRS)
    assert outcome["main"]["id"].to_list() == [1, 3, 4]
    assert outcome["errors"].rows() == [("tuple 2", "division by zero")]


def test_an_overflow_is_an_error_and_not_a_wrong_number():
    with pytest.raises(flow.FlowError, match="too large for an integer at tuple 3"):
        flow.run_operator(
            "calculate", {"operation": "multiplication", "attribute": "x", "value": 2, "into": "z"}, PAIRS
        )


def test_calc_graph_finds_both_ends_through_compatibility():
    algebra = Algebra(batch_rows=1).feed("old", {"id": [1, 3], "clus": [11, 13]})
    algebra.feed("new", {"id": [21, 23], "clus": [31, 33]})
    algebra.links("copies", {"start": [1, 2, 3], "end": [21, None, 23]}, "old", "new")
    algebra.add("sums", "calc_graph", "copies", operation="sum", start="clus", end="clus", into="both")
    assert algebra.rows("sums", restarts=8) == [(1, 21, 42), (2, None, None), (3, 23, 46)]


@given(links(), st.sampled_from(list(OPERATIONS)))
def test_calc_graph_agrees_with_a_dictionary(sample, operation):
    weights = {1: 5, 2: -3, 3: 8, 4: 1}
    algebra = Algebra().feed("n", {"id": list(weights), "w": list(weights.values())}).links("l", sample.frame, "n")
    algebra.add("out", "calc_graph", "l", operation=operation, start="w", end="w", into="z")
    expected = [row["end"] and OPERATIONS[operation](weights[row["start"]], weights[row["end"]]) for row in sample.rows]
    assert [z for (z,) in algebra.rows("out", "z")] == pytest.approx(expected)


def test_calc_graph_conforms():
    rows = pl.DataFrame({"start": [1, 1, 2], "end": [2, 3, 3], "start.w": [4, 4, 5], "end.w": [5, 6, 6]})
    outcome = check_conformance("calc_graph", {"operation": "sum", "start": "w", "end": "w", "into": "z"}, rows)
    assert outcome["main"]["z"].to_list() == [9, 10, 11]
