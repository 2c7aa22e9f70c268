"""A small table as people save it, read whole."""

from pathlib import Path

import polars as pl

import flow
from flow import explain
from operators.files.formats import format_of
from operators.files.reading.layout import read_layout
from operators.files.reading.names import header_names
from operators.files.reading.options import ReadOptions
from operators.files.reading.source import Cursor, Flaw
from operators.files.reading.tables import SOURCES
from operators.files.reading.text import open_text


def read_table(path: Path) -> pl.DataFrame:
    """Every column as text, named as `read` names a CSV's. Raises `FlowError`, which names the file and the line."""
    options, format = ReadOptions(path=path), format_of(path)
    try:
        if format not in ("jsonl", "parquet", "sqlite"):
            return _delimited(path, options)
        source = SOURCES[format]([path], options)
        pieces = list(source.read(source.schema.names(), Cursor()))
    except OSError as error:
        raise flow.FlowError(explain(error)) from None
    _refuse([flaw for piece in pieces for flaw in piece.flaws])
    rows = pl.concat([source.schema.to_frame(), *(piece.rows for piece in pieces)])
    if nested := [name for name, type in rows.schema.items() if type.is_nested()]:
        raise flow.FlowError(f'{path}: the column "{nested[0]}" holds lists or objects; give it one value a row')
    return rows.cast(pl.String).rename(dict(zip(rows.columns, header_names(rows.columns), strict=True)))


def _delimited(path: Path, options: ReadOptions) -> pl.DataFrame:
    with open_text(path, None) as text:
        layout = read_layout(text, options)
        if not layout.names:
            raise flow.FlowError(f"{path} is empty; give it a header and some rows")
        parts = [pl.DataFrame(schema=dict.fromkeys(layout.names, pl.String))]
        while text.extend():
            rows, _, flaws = layout.rows(text, layout.names)
            _refuse(flaws)
            parts.append(rows)
    table = pl.concat(parts)
    return table[[name for cell, name in zip(layout.typed, layout.names, strict=True) if cell or table[name].count()]]


def _refuse(flaws: list[Flaw]) -> None:
    if flaws:
        raise flow.FlowError(f"{flaws[0].place}: {flaws[0].reason}")
