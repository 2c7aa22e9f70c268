"""A file that is written in one go, from rows that are all there."""

import os
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from operators.files.writing.destination import sync
from operators.files.writing.encoders import Encoder
from operators.files.writing.parquet import write_parquet


def write_whole(file: Path, batches: Iterable[pl.DataFrame], schema: pl.Schema, format: str, encoder: Encoder) -> None:
    """Add the rows to a file in a scratch folder, or make it."""
    if format == "parquet":
        _write_parquet(file, batches, schema)
        return
    with file.open("ab") as opened:
        if not opened.tell():
            opened.write(encoder.header(schema.names()))
        opened.writelines(map(encoder.encode, batches))
    sync(file)


def _write_parquet(file: Path, batches: Iterable[pl.DataFrame], schema: pl.Schema) -> None:
    parts, height, size = [schema.to_frame().lazy()], 0, 0.0
    for number, batch in enumerate(batches):
        batch.write_ipc(part := file.with_name(str(number)), compression="lz4")
        parts.append(pl.scan_ipc(part, glob=False))
        height, size = height + batch.height, size + batch.estimated_size()
    rows, longer = pl.concat(parts, how="vertical_relaxed"), file.with_name("longer")
    write_parquet(rows, longer, size / max(height, 1), file if file.exists() else None)
    os.replace(longer, file)
