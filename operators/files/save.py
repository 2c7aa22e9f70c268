"""A one-off write, all or nothing, in any of the formats of `write`."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import polars as pl

import flow
from flow import Columns, explain
from operators.files.columns import with_columns
from operators.files.compression import packer
from operators.files.formats import Writable
from operators.files.writing.destination import check_writable, sync
from operators.files.writing.encoders import encoder_for, warc_columns
from operators.files.writing.options import output_format
from operators.files.writing.parquet import write_parquet
from operators.files.writing.sqlite import table_for, write_table


def save(batches: Iterable[pl.DataFrame], schema: Columns, path: Path, format: Writable | None = None) -> None:
    """Write the columns of `schema`, to standard output if the path is "-". Raises `FlowError`.

    An older file stands until the new one is whole. In SQLite, only the table named after the file is replaced.
    """
    is_printed = str(path) == "-"
    format = output_format(path, format or ("csv" if is_printed else None))
    columns = warc_columns(flow.Shape(schema)) if format == "warc" else list(schema)
    rows = (with_columns(batch, columns) for batch in batches if batch.height)
    try:
        if is_printed:
            sys.stdout.buffer.writelines(_encoded(rows, columns, path, format))
        else:
            _save_file(rows, pl.Schema({name: schema[name] for name in columns}), path.resolve(), format)
    except OSError as error:
        raise flow.FlowError(f"{path} cannot be written: {explain(error)}") from None


def columns_for(shape: flow.Shape, path: Path) -> list[str]:
    """The columns of an output that belong in a file of this name."""
    return warc_columns(shape) if str(path) != "-" and output_format(path) == "warc" else shape.usual


def _save_file(batches: Iterable[pl.DataFrame], schema: pl.Schema, path: Path, format: Writable) -> None:
    check_writable(path)
    if format == "sqlite":
        write_table(path, table_for(path), batches, schema, None)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".flow-") as scratch:
        finished = Path(scratch, "finished")
        if format == "parquet":
            _save_parquet(batches, schema, finished)
        else:
            with finished.open("wb") as file:
                file.writelines(_encoded(batches, schema.names(), path, format))
            sync(finished)
        os.replace(finished, path)


def _encoded(batches: Iterable[pl.DataFrame], columns: list[str], path: Path, format: Writable) -> Iterator[bytes]:
    if format in ("parquet", "sqlite"):
        raise flow.FlowError("standard output takes only text or WARC; name a file")
    encoder = encoder_for(format, packer(path))
    return chain([encoder.header(columns)], map(encoder.encode, batches))


def _save_parquet(batches: Iterable[pl.DataFrame], schema: pl.Schema, file: Path) -> None:
    parts, height, size = [schema.to_frame().lazy()], 0, 0.0
    for number, batch in enumerate(batches):
        batch.write_ipc(part := file.with_name(str(number)), compression="lz4")
        parts.append(pl.scan_ipc(part, glob=False))
        height, size = height + batch.height, size + batch.estimated_size()
    write_parquet(pl.concat(parts, how="vertical_relaxed"), file, size / max(height, 1))
