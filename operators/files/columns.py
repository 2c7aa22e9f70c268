"""Columns by their names, which in a file can be anything."""

from collections.abc import Sequence

import polars as pl


def with_columns(rows: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Just these columns, with nulls in those that the rows lack. `select` would take "*" or "^a$" for a pattern."""
    nulls = pl.repeat(None, rows.height, eager=True)
    return pl.DataFrame({name: rows.get_column(name, default=nulls) for name in columns})
