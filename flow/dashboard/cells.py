"""Rows on their way out: as JSON for the page and for taps, and as files to download."""

import base64
import codecs
import json
import math
from collections.abc import Callable
from datetime import date, time, timedelta

import polars as pl

from flow.secrets import hide_secrets, secrets_in

LONGEST_CELL = 1000
_LONGEST_LIST = 100
_LARGEST_EXACT = 2**53
_SIMPLE = (pl.String, pl.Boolean, pl.Null, pl.Date, pl.List(pl.String))
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n])"


def plain(value: object) -> object:
    """A cell as JSON can hold it."""
    match value:
        case float() if not math.isfinite(value):
            return None
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [plain(item) for item in value]
        case dict():
            return {key: plain(item) for key, item in value.items()}
        case bytes():
            return base64.b64encode(value).decode()
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
    return str(value)


def for_page(frame: pl.DataFrame) -> dict[str, object]:
    columns = [{"name": name, "kind": _kind(type)} for name, type in frame.schema.items()]
    return {"columns": columns, "rows": [[_shown(value) for value in row] for row in _widened(frame).iter_rows()]}


def _widened(frame: pl.DataFrame) -> pl.DataFrame:
    """By way of its text, a 32-bit 19.99 stays 19.99 and does not become 19.989999771118164."""
    return frame.with_columns(c.cast(pl.String).cast(pl.Float64) for c in frame if c.dtype == pl.Float32)


def _kind(type: pl.DataType) -> str:
    if type == pl.Duration:
        return "duration"
    return "number" if type.is_numeric() else "time" if type == pl.Datetime else "text"


def _shown(value: object) -> object:
    match value:
        case bytes():
            return f"{len(value):,} bytes"
        case str():
            text = hide_secrets(value[: 2 * LONGEST_CELL])
            return f"{text[:LONGEST_CELL]}…" if len(text) > LONGEST_CELL else text
        case float() if not math.isfinite(value):
            return str(value)
        case int() if abs(value) > _LARGEST_EXACT:  # JavaScript would round it
            return str(value)
        case list():
            return [_shown(item) for item in value[:_LONGEST_LIST]] + ["…"] * (len(value) > _LONGEST_LIST)
        case dict():
            return _shown(_json(value))
    return plain(value)


def without_secrets(frame: pl.DataFrame) -> pl.DataFrame:
    """The secrets of the spec become their `${NAME}`, in each column of text."""
    texts = (column for column in frame if column.dtype == pl.String and column.count())
    found = ((column, secrets_in(column.str.join("\n").item())) for column in texts)
    return frame.with_columns(
        column.str.replace_many(list(secrets.values()), list(secrets)) for column, secrets in found if secrets
    )


def as_text(column: pl.Series) -> pl.Series:
    type = column.dtype
    if type == pl.List(pl.String):
        return column.list.join(" ")
    if isinstance(type, pl.List) and type.inner.is_numeric():
        return ("[" + column.cast(pl.List(pl.String)).list.join(", ") + "]").alias(column.name)
    if type.is_nested() or type in (pl.Binary, pl.Object, pl.Duration):
        values = [plain(value) for value in column.to_list()]
        return pl.Series(column.name, [v if isinstance(v, str | None) else _json(v) for v in values], pl.String)
    return column.cast(pl.String)


def to_csv(frame: pl.DataFrame, is_first: bool) -> bytes:
    """For a spreadsheet: marked as UTF-8, and with an apostrophe before any text that would pass for a formula."""
    if not frame.width:
        return b""
    cells = pl.DataFrame([column if column.dtype.is_numeric() else _defused(as_text(column)) for column in frame])
    header = _defused(pl.Series(frame.columns)).to_frame().transpose().write_csv(include_header=False)
    return (codecs.BOM_UTF8 + header.encode()) * is_first + cells.write_csv(include_header=False).encode()


def _defused(text: pl.Series) -> pl.Series:
    return text.str.replace(_FORMULA, "'${1}")


def to_json_lines(frame: pl.DataFrame, is_first: bool) -> bytes:
    if frame.width and all(type.is_numeric() or type in _SIMPLE for type in frame.dtypes):
        return frame.write_ndjson().encode()
    return "".join(f"{_json(row)}\n" for row in _widened(frame).iter_rows(named=True)).encode()


def _json(value: object) -> str:
    return json.dumps(plain(value), ensure_ascii=False)


FORMATS: dict[str, tuple[str, Callable[[pl.DataFrame, bool], bytes]]] = {
    "csv": ("text/csv; charset=utf-8", to_csv),
    "jsonl": ("application/x-ndjson", to_json_lines),
}
