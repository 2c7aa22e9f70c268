import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.conformance import check_conformance
from tests.operators.wim.flows import Algebra, little_memory
from tests.operators.wim.relations import conditions, links, nodes, samples

NEW = pl.DataFrame({"id": range(21, 26), "url": list("vwxyz")})
OLD = pl.DataFrame({"id": [1, 2, 3], "url": list("abx"), "age": [10, 20, 30]})
COPIES = pl.DataFrame({"start": [1, 1, 2, 3, 3], "end": [21, 25, None, 23, 21], "sim": [0.1, 0.2, None, 0.3, 0.4]})
KEYS = st.sampled_from(["x", "word", "id"])


def snapshots(**options):
    return Algebra(**options).feed("old", OLD).feed("new", NEW).links("copies", COPIES, "old", "new")


def has_match(row, key, others):
    values = [row[name] for name in key]
    return None not in values and any(values == [other[name] for name in key] for other in others)


@pytest.mark.parametrize(("operation", "ids"), [("intersection", [21, 23, 25]), ("difference", [22, 24])])
def test_nodes_are_matched_with_the_ends_of_links(operation, ids):
    options = {"operation": operation, "on": "id", "right_on": "end"}
    assert check_conformance("set", options, {"left": NEW, "right": COPIES})["main"]["id"].to_list() == ids


def test_an_empty_list_never_matches():
    algebra = snapshots().add("parents", "set", "old", "copies", operation="intersection", right_on="start")
    assert algebra.rows("parents", "id") == [(1,), (3,)]


def test_an_intersection_inherits_only_what_the_left_lacks():
    algebra = snapshots().add("kids", "set", "new", "copies", operation="intersection", right_on="end")
    algebra.add("later", "select", "kids", attribute="id", compare=">", value=0)
    expected = [(21, "v", 0.1, 10), (23, "x", 0.3, 30), (25, "z", 0.2, 10)]
    assert algebra.rows("later", "id", "url", "sim", "age") == expected


def test_links_inherit_through_an_intersection_of_their_nodes():
    algebra = Algebra().feed("old", OLD).feed("new", NEW)
    algebra.add("kept", "set", "new", "old", operation="intersection", on="url")
    assert algebra.links("loop", {"start": [23], "end": [23]}, "kept").rows("loop", "age") == [(30,)]


@given(samples, samples, conditions, KEYS, st.sampled_from(["intersection", "difference"]))
def test_intersection_and_difference_agree_with_nested_loops(left, right, conditions, on, operation):
    on = "x" if on == "id" and left.kind != right.kind else "link" if on == "id" and left.kind == "link" else on
    key = ["start", "end"] if on == "link" else [on]
    expected = [row for row in left.tuples if has_match(row, key, right.tuples) == (operation == "intersection")]
    assert conditions.run("set", {"operation": operation, "on": on}, left, right, columns=left.columns) == expected


@given(st.tuples(nodes(), nodes()) | st.tuples(links(), links()), conditions, KEYS)
def test_union_agrees_with_nested_loops(pair, conditions, on):
    left, right = pair
    options, key = ({}, left.ids) if on == "id" else ({"on": on}, [on])
    expected = left.tuples + [row for row in right.tuples if not has_match(row, key, left.tuples)]
    if left.kind == "node":
        expected = [row | {"id": number} for number, row in enumerate(expected, 1)]
    assert conditions.run("set", {"operation": "union", **options}, left, right, columns=left.columns) == expected


@pytest.mark.parametrize("is_short", [False, True])
def test_a_union_across_families_has_new_ids_and_the_common_attributes(is_short):
    inputs = {"left": pl.concat([OLD] * 40), "right": NEW}
    with little_memory(is_short):
        outcome = check_conformance("set", {"operation": "union", "on": "url"}, inputs)
    assert outcome["main"].rows() == list(enumerate("abx" * 40 + "vwyz", 1))


def test_a_union_within_a_family_keeps_ids_and_shadowing_attributes():
    algebra = snapshots().add("young", "select", "old", attribute="age", value=10)
    algebra.add("older", "calculate", "old", operation="sum", attribute="age", value=0.5, into="age")
    algebra.add("all", "set", "young", "older", operation="union")
    assert algebra.rows("all") == [(1, "a", 10), (2, "b", 20.5), (3, "x", 30.5)]


def test_links_add_the_nodes_that_their_key_names():
    algebra = snapshots().add("one", "select", "new", attribute="id", value=23)
    algebra.add("all", "set", "one", "copies", operation="union", right_on="end")
    assert algebra.rows("all", "id", "url") == [(23, "x"), (21, "v"), (25, "z")]


def test_nodes_join_links_as_starts_with_empty_lists():
    algebra = snapshots().add("some", "select", "copies", attribute="start", value=3)
    algebra.add("all", "set", "some", "old", operation="union", on="start", right_on="id")
    assert algebra.rows("all", "start", "end") == [(3, 23), (3, 21), (1, None), (2, None)]


def test_a_union_of_links_across_families_is_refused():
    algebra = snapshots().links("back", {"start": [21], "end": [1]}, "new", "old")
    mistakes = algebra.add("all", "set", "copies", "back", operation="union").mistakes()
    assert 'the starts of "copies" are "old" and those of "back" are "new"' in mistakes
