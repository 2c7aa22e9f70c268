import csv
import io
import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest

from flow.dashboard.cells import for_page, to_csv, to_json_lines
from flow.dashboard.view import Rows, View, chart_rows

EVERY_KIND = pl.DataFrame(
    {
        "words": [["flow", "data"], None],
        "ids": [[1, 2], []],
        "pair": [{"key": "Å"}, None],
        "body": [b"\xff\x00", None],
        "at": [datetime(2024, 5, 6, 7, 8, 9, tzinfo=UTC), None],
        "took": [timedelta(seconds=1.5), None],
        "price": [Decimal("1.25"), None],
        "^odd.*$": [float("nan"), -2.5],
        "nothing": [None, None],
    }
)


def read(frame):
    return list(csv.reader(io.StringIO(to_csv(frame, True).decode("utf-8-sig"), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+2", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1", '=A1,"x"\n=2'])
def test_text_that_a_spreadsheet_would_run_stays_text(text):
    assert read(pl.DataFrame({text: [text], "words": [[text]]})) == [[f"'{text}", "words"], [f"'{text}", f"'{text}"]]


def test_numbers_and_ordinary_text_are_left_alone():
    assert read(pl.DataFrame({"n": [-1], "text": ["a=b\n=c, 한글"]})) == [["n", "text"], ["-1", "a=b\n=c, 한글"]]


def test_every_kind_of_column_can_be_shown_searched_sorted_and_downloaded():
    shown = json.loads(json.dumps(for_page(EVERY_KIND), allow_nan=False))["rows"][0]
    moment = "2024-05-06T07:08:09+00:00"
    assert shown == [["flow", "data"], [1, 2], '{"key": "Å"}', "2 bytes", moment, 1.5, "1.25", "nan", None]
    assert json.loads(to_json_lines(EVERY_KIND, True).splitlines()[0])["body"] == "/wA="
    assert read(EVERY_KIND)[1][:4] == ["flow data", "[1, 2]", '{"key": "Å"}', "/wA="]
    assert len(Rows(EVERY_KIND).chosen(View(search="å FLOW 2024"))) == 1
    assert [len(Rows(EVERY_KIND).chosen(View(sort=name))) for name in EVERY_KIND.columns] == [2] * EVERY_KIND.width


def test_a_long_chart_is_thinned_and_keeps_its_end():
    points = chart_rows(pl.DataFrame({"x": range(1000, 0, -1), "y": 1}), "x", "y")
    assert (100 <= points.height <= 120, points["x"].is_sorted(), points["x"][-1]) == (True, True, 1000)
