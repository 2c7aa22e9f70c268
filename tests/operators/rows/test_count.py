from collections import Counter
from hashlib import blake2b

import polars as pl
import pytest
from datasketch import HyperLogLogPlusPlus

from flow import SpecError, run_operator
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


@pytest.mark.parametrize("approximate", [False, True])
def test_distinct_values(monkeypatch, approximate):
    monkeypatch.setattr("operators.rows.count._FEW_ROWS", 3)
    rows = pl.DataFrame({"page": list("aaaabbbc"), "user": ["x", "y", "x", "", "x", "x", None, None]})
    options = {"distinct": "user", "approximate": approximate}
    assert check_conformance("count", {"by": "page", **options}, rows)["main"].rows() == [("a", 3), ("b", 1), ("c", 0)]
    assert run_operator("count", options, [rows, rows.clear()]).rounds["main"][0].to_dicts() == [{"count": 3}]
    assert run_operator("count", options, rows.clear())["main"].rows() == [(0,)]
    lists = pl.DataFrame({"user": [["x"], ["x", "y"], ["x"], None]})
    assert run_operator("count", options, lists)["main"].rows() == [(2,)]


def hashed(data):
    return int.from_bytes(blake2b(data, digest_size=8).digest(), "little")


def test_an_estimate_is_that_of_datasketch_and_is_close():
    sizes = {"large": 90_000, "medium": 20_000, "small": 3000}
    rows = pl.concat(pl.DataFrame({"group": name, "value": range(size)}) for name, size in sizes.items())
    options = {"by": "group", "distinct": "value", "approximate": True}
    for name, count in run_operator("count", options, pl.concat([rows, rows]), batch_rows=50_000)["main"].rows():
        sketch = HyperLogLogPlusPlus(14, hashfunc=hashed)
        for value in range(sizes.pop(name)):
            sketch.update(str(value).encode())
        assert count == round(sketch.count()) == pytest.approx(value + 1, rel=0.025)
    assert not sizes


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, "what to count"), ({"by": "a", "approximate": True}, "goes with distinct"), ({"distinct": "aa"}, "aa")],
)
def test_mistakes_are_refused(options, message):
    with pytest.raises(SpecError, match=message):
        run_operator("count", options, pl.DataFrame({"a": [1]}))
