import polars as pl
import pytest

import flow
from tests.operators.wim.flows import Algebra, little_memory

QUERIES = {"id": [1, 2], "text": ["to", "be"], "asked": [5, 6]}
PAGES = {"id": [11, 12, 13], "text": ["to " * 30, "be " * 30, "or " * 30], "u.pr": [0.1, 0.2, 0.3]}
HITS = {"start": [2, 2, 1], "end": [13, 11, 13], "sim": [0.9, 0.8, 0.7]}


def searched(**options):
    return Algebra(**options).feed("queries", QUERIES).feed("pages", PAGES).links("hits", HITS, "queries", "pages")


@pytest.mark.parametrize("is_short", [False, True])
def test_a_link_has_its_own_attributes_then_its_ends_then_its_starts(is_short):
    with little_memory(is_short):
        rows = searched(batch_rows=1).rows("hits", "sim", "text", "asked", "start.text", "end.u.pr", restarts=12)
    assert rows == [(0.9, "or " * 30, 6, "be", 0.3), (0.8, "to " * 30, 6, "be", 0.1), (0.7, "or " * 30, 5, "to", 0.3)]


def test_a_new_attribute_shadows_an_inherited_one():
    algebra = searched().add("more", "calculate", "hits", operation="sum", attribute="u.pr", value=1, into="u.pr")
    assert algebra.rows("more", "u.pr", "end.u.pr") == [(1.3, 0.3), (1.1, 0.1), (1.3, 0.3)]


def test_what_is_looked_up_stays_out_of_the_output():
    algebra = searched().add("good", "select", "hits", attribute="u.pr", compare=">", value=0.2)
    assert algebra.rows("good") == [(2, 13, 0.9), (1, 13, 0.7)]


def test_the_nearest_ancestor_wins_and_a_sibling_is_out_of_sight():
    algebra = Algebra().feed("pages", PAGES)
    algebra.add("near", "calculate", "pages", operation="sum", attribute="id", value=1, into="u.pr")
    algebra.add("sibling", "calculate", "pages", operation="sum", attribute="id", value=1, into="next")
    algebra.links("graph", {"start": [11], "end": [12]}, "near")
    assert algebra.rows("graph", "u.pr") == [(13,)]
    assert 'has no attribute "next"' in algebra.add("s", "select", "graph", attribute="next", value=1).mistakes()


def test_row_operators_keep_relations_compatible():
    algebra = searched().add("some", "filter", "hits", where="\"start.text\" = 'be'")
    algebra.add("best", "select", "some", attribute="u.pr", top=1)
    assert algebra.rows("best", "start", "end", "asked") == [(2, 13, 6)]


def test_rows_without_ids_are_numbered_alike_for_every_reader():
    algebra = Algebra().feed("words", {"word": list("abracadabra")}).add("counts", "count", "words", by="word")
    algebra.add("rare", "select", "counts", attribute="count", value=1)
    algebra.add("common", "select", "counts", attribute="key", value=1)
    algebra.add("both", "set", "rare", "common", operation="union")
    assert algebra.rows("both", "id", "word") == [(4, "c"), (5, "d"), (1, "a")]


def test_merged_links_inherit():
    algebra = searched().links("more", {"start": [1], "end": [12], "sim": [0.1]}, "queries", "pages")
    algebra.add("middle", "select", ["hits", "more"], attribute="u.pr", value=0.2)
    assert algebra.rows("middle") == [(1, 12, 0.1)]


def test_an_input_with_undeclared_columns_is_taken_on_trust():
    algebra = Algebra().feed("pages", PAGES, shape=flow.Shape({"id": pl.Int64}, open=True))
    algebra.add("some", "select", "pages", attribute="u.pr", top=2)
    assert algebra.add("sum", "aggregate", "some", function="sum", attribute="u.pr").rows("sum", "sum") == [(0.5,)] * 2


@pytest.mark.parametrize(
    ("input", "options", "message"),
    [
        ("pages", {}, 'it needs a link relation, but "pages" has no start and end'),
        ("hits", {"start": "askd"}, 'no attribute "start.askd"; did you mean "start.asked"?'),
        ("bare", {}, "say which they are"),
        ("hits", {"into": "end"}, "are built in"),
    ],
)
def test_mistakes_are_found_before_the_run(input, options, message):
    options = {"operation": "sum", "start": "asked", "end": "u.pr", "into": "z"} | options
    assert message in searched().links("bare", HITS).add("z", "calc_graph", input, **options).mistakes()
