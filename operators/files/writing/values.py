"""Values in the forms that JSON, a table of text and SQLite can hold."""

import polars as pl

_TIME = "%Y-%m-%dT%H:%M:%S%.fZ"
_FORMULA = r"\A(?:[\t\r]|\s*[=+\-@＝＋－＠])"
_NUMBER = r"\A[-+]?[0-9]*[.,]?[0-9]+(?:[eE][-+]?[0-9]+)?\z"


def for_json(rows: pl.DataFrame) -> pl.DataFrame:
    """Times are ISO 8601 in UTC, durations are seconds, and bytes are Base64, however deeply they lie."""
    return rows.select(_portable(pl.nth(n), type).alias(name) for n, (name, type) in enumerate(rows.schema.items()))


def flattened(rows: pl.DataFrame) -> pl.DataFrame:
    """As for JSON, and lists and records are JSON text."""
    rows = for_json(rows)
    return rows.with_columns(_json_text(column) for column in rows if column.dtype.is_nested())


def defused(text: pl.Expr) -> pl.Expr:
    """With an apostrophe before what a spreadsheet would run as a formula."""
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return pl.when(is_formula).then("'" + text).otherwise(text).name.keep()


def _portable(value: pl.Expr, type: object) -> pl.Expr:
    match type:
        case pl.Datetime():
            return (value.dt.convert_time_zone("UTC") if type.time_zone else value).dt.to_string(_TIME)
        case pl.Date() | pl.Time() | pl.Categorical() | pl.Enum():
            return value.cast(pl.String)
        case pl.Duration():
            return value.dt.total_microseconds() / 1e6
        case pl.Binary():
            return value.bin.encode("base64")
        case pl.List() | pl.Array():
            return value.cast(pl.List(type.inner)).list.eval(_portable(pl.element(), type.inner))
        case pl.Struct() if type.fields:
            fields = [_portable(value.struct[n], field.dtype).alias(field.name) for n, field in enumerate(type.fields)]
            return pl.when(value.is_not_null()).then(pl.struct(fields))
    return value


def _json_text(column: pl.Series) -> pl.Series:
    wrapped = column.to_frame("v").to_struct().struct.json_encode()
    return wrapped.str.strip_prefix('{"v":').str.strip_suffix("}").replace("null", None).alias(column.name)
