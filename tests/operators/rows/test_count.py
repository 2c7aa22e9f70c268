from collections import Counter

import polars as pl

from tests.conformance import check_conformance


def test_counts_come_largest_first():
    letters = list("mississippi river")
    outcome = check_conformance("count", {"by": "letter"}, pl.DataFrame({"letter": letters, "other": 1}))
    assert outcome["main"].rows() == sorted(Counter(letters).items(), key=lambda item: (-item[1], item[0]))


def test_partial_counts_are_merged_as_they_pile_up(monkeypatch):
    monkeypatch.setattr("operators.rows.count._FEW_ROWS", 3)
    rows = pl.DataFrame({"a": [n % 3 or None for n in range(90)], "b": [[str(n % 2)] for n in range(90)]})
    counts = check_conformance("count", {"by": ["a", "b"]}, rows)["main"]
    assert counts["count"].to_list() == [15] * 6
