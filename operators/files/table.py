"""A small table as people save it, read whole."""

from pathlib import Path

import polars as pl

from flow.text import read_text


def read_table(path: Path) -> pl.DataFrame:
    """Every column as text. Raises `FlowError`, which names the file and the line."""
    separator = "\t" if path.suffix == ".tsv" else ","
    table = pl.read_csv(read_text(path).encode(), separator=separator, infer_schema=False)
    return table.rename(lambda name: name.strip().lower())
