"""Rows for the `errors` output."""

from collections.abc import Sequence

import polars as pl

NAMING_COLUMNS = ("url", "id")
"""The columns by which a user would look for a row."""


def failures(rows: pl.DataFrame, reasons: Sequence[str]) -> pl.DataFrame:
    """Each row in a few words, beside the reason that it failed."""
    columns = sorted(rows.columns, key=lambda name: name not in NAMING_COLUMNS)[:8]
    described = [", ".join(f"{name}={_brief(row[name])}" for name in columns) for row in rows.iter_rows(named=True)]
    return pl.DataFrame({"row": described, "reason": reasons}, {"row": pl.String, "reason": pl.String})


def _brief(value: object) -> str:
    text = str(value)
    return text if len(text) <= 120 else f"{text[:120]}…"
