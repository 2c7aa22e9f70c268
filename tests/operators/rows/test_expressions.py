import sqlite3
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest

import flow
from flow.memory import Feed
from flow.spec.compile import compile_spec
from flow.spec.spec import Spec
from flow.testing import run_spec
from tests.conformance import check_conformance

BOOKS = pl.DataFrame(
    {
        "id": range(1, 7),
        "title": ["Emma", "Dune", None, "It", "Ulysses", "Émile"],
        "price": ["12", "7", "30", "n/a", None, "sold"],
        "pages": [474, 412, 10, 1138, 730, None],
    }
)


def sqlite(query):
    with sqlite3.connect(":memory:") as database:
        database.execute("CREATE TABLE books (id, title, price, pages)")
        database.executemany("INSERT INTO books VALUES (?, ?, ?, ?)", BOOKS.rows())
        return database.execute(query).fetchall()


def output_shape(shape, type, **options):
    spec = Spec.empty("test", Path.cwd())
    spec.add("rows", Feed, rounds=[pl.DataFrame(schema=shape.columns)], shape=shape)
    spec.add("subject", type, input="rows", **options)
    return compile_spec(spec).nodes["subject"].plan.outputs["main"]


@pytest.mark.parametrize(
    "where", ["pages / 2.0 > 206 AND id IN (1, 2, 5)", "title LIKE '%m%' OR title IS NULL -- a (comment", "1 = 1"]
)
def test_filter_agrees_with_sqlite(where):
    assert flow.run_operator("filter", {"where": where}, BOOKS)["main"].rows() == sqlite(
        f"SELECT * FROM books WHERE {where}"
    )


def test_a_row_that_fails_the_filter_goes_to_errors_alone():
    outcome = check_conformance("filter", {"where": "cast(price AS int) > 10"}, BOOKS, outputs=("main", "errors"))
    assert outcome["main"]["id"].to_list() == [1, 3]
    assert [row.partition(",")[0] for row in outcome["errors"]["row"]] == ["id=4", "id=6"]
    assert "n/a" in outcome["errors"]["reason"][0]


def test_derive_builds_on_its_own_columns_and_keeps_a_row_that_fails():
    columns = {"price": "cast(price AS int)", "dear": "price * 1.5", "shop": "'north'"}
    outcome = check_conformance("derive", {"columns": columns}, BOOKS, outputs=("main", "errors"))
    assert outcome["main"].columns == ["id", "title", "price", "pages", "dear", "shop"]
    assert outcome["main"]["dear"].to_list() == [18.0, 10.5, 45.0, None, None, None]
    assert outcome["main"]["shop"].to_list() == ["north"] * 6
    assert outcome["errors"].height == 2


def test_a_batch_full_of_failures_is_worked_through_in_slices(monkeypatch):
    monkeypatch.setattr("operators.rows.evaluating._SECONDS_A_SLICE", 0)
    rows = pl.DataFrame({"a": ["1", "x", "3"] * 5, "b": ["y", "2", "2", "2", "2"] * 3})
    columns = {"c": "cast(a AS int)", "d": "cast(b AS int)"}
    outcome = flow.run_operator("derive", {"columns": columns}, rows, restarts=5)
    assert outcome["main"]["c"].to_list() == [1, None, 3] * 5
    assert outcome["main"]["d"].to_list() == [None, 2, 2, 2, 2] * 3
    assert outcome["errors"].height == 8


def test_now_is_in_utc_and_dates_take_a_format():
    now = datetime.now(UTC)
    rows = pl.DataFrame({"at": [now - timedelta(days=3), now], "day": ["now()", "03/04/2021"]})
    recent = flow.run_operator("filter", {"where": "at > NOW() - interval '1 day' AND day <> 'now()'"}, rows)["main"]
    parsed = flow.run_operator("derive", {"columns": {"day": "date(day, '%d/%m/%Y')"}}, recent)["main"]
    assert parsed["day"].to_list() == [date(2021, 4, 3)]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("titel = 'It'", 'no column "titel"; did you mean "title"?'),
        ('title = "Emma"', "text goes in 'single quotes'"),
        ("title > 3", "cannot compare string with numeric"),
        ("pages", "not true or false"),
        ("sum(pages) > 3", "one value from one row"),
        ("pages > avg(pages) OVER ()", "one value from one row"),
        ("id IN (SELECT pages FROM self)", "one value from one row"),
        ("try_cast(title AS date) IS NULL", "format would be guessed"),
        ("title ~ '[a'", "regex"),
        ("title = “It”", "straight quotes"),
        ("true), (false", "too many"),
        ("pages > 1 ORDER BY id", 'starts at "ORDER"'),
        pytest.param(" OR ".join(["id = 1"] * 3000), "200 steps at most", id="long"),
        (" ", "empty"),
    ],
)
def test_mistakes_are_found_before_the_run(where, message):
    with pytest.raises(flow.SpecError) as refusal:
        flow.run_operator("filter", {"where": where}, BOOKS)
    assert message in str(refusal.value)


def test_a_link_relation_stays_one():
    references = {"start": "web.main", "end": "web.main"}
    links = flow.Shape({"start": pl.Int64, "end": pl.Int64}, references=references, padding="end", notes={"a": 1})
    for shape in (output_shape(links, "filter", where="start > 1"), output_shape(links, "derive", columns={"w": "1"})):
        assert (shape.references, shape.padding, shape.notes) == (references, "end", {"a": 1})
    assert output_shape(links, "derive", columns={"start": "start + 1"}).references == {"end": "web.main"}


def test_padding_passes_a_filter_on_the_links_and_is_not_counted():
    links = pl.DataFrame({"start": [1, 1, 2, 3], "end": [2, 3, None, None]})
    spec = Spec.empty("test", Path.cwd())
    spec.add("links", Feed, rounds=[links], shape=flow.Shape(links.schema, padding="end"))
    spec.add("kept", "filter", input="links", where="end > 2 AND start < 3")
    spec.add("degree", "count", input="links", by="start")
    outcome = run_spec(spec, ["kept", "degree"])
    assert outcome["kept"].rows() == [(1, 3), (2, None)]
    assert outcome["degree"].rows() == [(1, 2)]


@pytest.mark.parametrize("where", ["note IS NULL", "coalesce(length(note), 0) = 0"])
def test_a_column_that_a_batch_of_an_open_input_lacks_is_null(where, caplog):
    spec = Spec.empty("test", Path.cwd(), capacity="1B")
    spec.add("books", Feed, rounds=[BOOKS], batch_rows=1)
    spec.add("some", "python", input="books", function=lambda row: row | ({"note": "x"} if row["id"] == 2 else {}))
    spec.add("kept", "filter", input="some", where=where)
    assert run_spec(spec, ["kept"])["kept"]["id"].to_list() == [1, 3, 4, 5, 6]
    assert 'no row so far has a column "note"' in caplog.text


def derived(sql, **columns):
    outcome = flow.run_operator("derive", {"columns": {"value": sql}}, pl.DataFrame(columns))
    return outcome["main"]["value"].to_list(), outcome["errors"]["reason"].to_list()


@pytest.mark.parametrize("sql", ["a * 1.0 / b", "a / 100000000.0", "cast(a AS decimal(10, 2)) /* / */ / b"])
def test_a_quotient_keeps_its_digits(sql):
    assert derived(sql, a=[3], b=[100_000_000]) == ([pytest.approx(3e-8, rel=1e-15)], [])


def test_long_numbers_pass_unrounded():
    amount, big = Decimal("12345678901234567.89"), 2**53 + 1
    assert derived("a + 0.01", a=[amount]) == ([amount + Decimal("0.01")], [])
    assert derived("cast(a AS decimal(30, 2))", a=[str(amount)]) == ([amount], [])
    assert derived("a + 1", a=[big]) == ([big + 1], [])
    assert derived("a - 5", a=pl.Series([3], dtype=pl.UInt32)) == ([-2], [])


@pytest.mark.parametrize("sql", ["a * a", "a + a", "pow(a, 2)", "a * 2 > 0", "coalesce(a, 0.5)"])
def test_a_result_that_would_wrap_or_be_rounded_is_an_error(sql):
    values, reasons = derived(sql, a=[2, 2**62 + 1])
    assert (values[0] is not None, values[1], len(reasons)) == (True, None, 1)


@pytest.mark.parametrize(
    ("type", "options"),
    [
        ("filter", {"where": "cast(n AS int) > 0"}),
        ("derive", {"columns": {"fine": "1", "m": "cast(n AS int)"}}),
        ("python", {"function": lambda row: row["n"] and {"m": int(row["n"])}}),
    ],
)
@pytest.mark.parametrize("later", [["$1", "$2"], ["$1", "$2", None]])
def test_failing_on_every_value_withholds_the_round_unless_it_is_accepted(type, options, later):
    spec = Spec.empty("test", Path.cwd())
    spec.add("rows", Feed, rounds=[pl.DataFrame({"n": ["1", "x"]}), pl.DataFrame({"n": later})], batch_rows=1)
    spec.add("subject", type, input="rows", **options)
    with pytest.raises(flow.FlowError, match=r"withheld: subject: .* failed on .*\$1.*--accept"):
        run_spec(spec, restarts=4)
    spec.add("rows", Feed, rounds=[pl.DataFrame({"n": later})])
    assert run_spec(spec, ["subject.errors"], accept=True)["subject.errors"].height == 2
