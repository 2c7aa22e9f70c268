"""Rows on standard output: as JSON Lines for a program, and a value a line for a person."""

import re
import sys

import polars as pl

from flow.inspection import printable

_LONGEST = 3000


def print_rows(rows: pl.DataFrame) -> None:
    rows = rows.with_columns(pl.col(pl.Binary).bin.encode("base64"))
    if not sys.stdout.isatty():
        # JSON leaves the second block of control characters as it is, and terminals obey those too.
        print(re.sub("[\x7f-\x9f\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", rows.write_ndjson()), end="")
        return
    width = max(map(len, rows.columns), default=0)
    for row in rows.iter_rows(named=True):
        for name, value in row.items():
            text = "null" if value is None else str(value)
            lines = (text if len(text) <= _LONGEST or rows.height == 1 else f"{text[:_LONGEST]}…").split("\n")
            print(f"{printable(name):{width}}  " + f"\n{'':{width}}  ".join(map(printable, lines)))
        print()
