"""Rows of a stored relation, for the terminal."""

import re
import sys
from collections.abc import Sequence

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from flow import FlowError, suggest
from flow.inspection import printable
from operators.wim.catalog.entry import CatalogEntry

_LONGEST_CELL = 120
_PIPED_WIDTH = 10_000


def check_attributes(entry: CatalogEntry, *names: str) -> None:
    for name in names:
        if name not in entry.columns:
            raise FlowError(f'"{entry.name}" has no attribute "{name}"{suggest(name, entry.columns)}')


def tuples(entry: CatalogEntry) -> pl.LazyFrame:
    """The nodes or links, without the rows that stand for a start with no links."""
    return entry.scan().drop_nulls("end") if entry.metadata.kind == "link" else entry.scan()


def first_rows(entry: CatalogEntry, count: int, columns: Sequence[str], sort: str | None) -> pl.DataFrame:
    check_attributes(entry, *columns, *([sort] if sort else []))
    rows = tuples(entry)
    if sort:
        # Only the key is sorted, so that the other columns, which may be text, are never all in memory.
        numbered = rows.with_row_index("~row")
        best = numbered.select("~row", sort).top_k(count, by=[sort, "~row"], reverse=[False, True]).collect()["~row"]
        rows = numbered.filter(pl.col("~row").is_in(best.implode()))
        rows = rows.sort(sort, descending=True, nulls_last=True, maintain_order=True)
    return rows.head(count).select(list(dict.fromkeys(columns or entry.columns))).collect(engine="streaming")


def print_rows(rows: pl.DataFrame, as_json: bool, note: str) -> None:
    if as_json:
        # JSON leaves the second block of control characters as it is, and terminals obey those too.
        sys.stdout.write(re.sub("[\x7f-\x9f]", lambda match: f"\\u{ord(match[0]):04x}", rows.write_ndjson()))
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, type in rows.schema.items():
        is_number = type.is_numeric()
        table.add_column(Text(cell(name)), justify="right" if is_number else "left", no_wrap=is_number, overflow="fold")
    for row in rows.iter_rows():
        table.add_row(*(Text(cell(value)) for value in row))
    if rows.height:
        Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH).print(table)
    if note:
        print(note, file=sys.stderr)


def cell(value: object, longest: int = _LONGEST_CELL) -> str:
    """One short line, with nothing in it that a terminal would obey or XML forbids."""
    text = "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    line = printable(" ".join(text[: 10 * longest].split())).translate({0xFFFE: None, 0xFFFF: None})
    return line if len(line) <= longest else f"{line[: longest - 1]}…"
