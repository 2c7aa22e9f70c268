from pathlib import Path

import polars as pl

from flow.memory import Feed
from flow.spec.spec import Spec
from flow.testing import run_spec
from tests.conformance import check_conformance


def test_rows_without_ids_are_numbered():
    rows = pl.DataFrame({"line": ["To be, or", None, "?!", "ÉTÉ 東京都"]})
    assert check_conformance("words", {"column": "line"}, rows)["main"].rows() == [
        (1, "to"), (1, "be"), (1, "or"), (4, "été"), (4, "東京"), (4, "京都"),
    ]  # fmt: skip


def test_other_columns_come_along_on_request():
    spec = Spec.empty("test", Path.cwd())
    spec.add("pages", Feed, rounds=[pl.DataFrame({"id": [7, 9], "site": ["a", "b"], "text": ["x y x", "x"]})])
    spec.add("words", "words", input="pages")
    spec.add("counts", "count", input="words", by=["site", "word"])
    outcome = run_spec(spec, ["words", "counts"])
    assert outcome["words"].rows() == [(7, "x"), (7, "y"), (7, "x"), (9, "x")]
    assert outcome["counts"].rows() == [("a", "x", 2), ("a", "y", 1), ("b", "x", 1)]
