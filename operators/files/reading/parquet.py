"""Parquet."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from operators.files.reading.source import PIECE_BYTES, Cursor, Piece, Source, unreadable

_SAMPLE_ROWS = 200


class Parquet(Source):
    def survey(self, file: Path) -> pl.Schema:
        try:
            return _scan(file).collect_schema()
        except pl.exceptions.PolarsError as error:
            raise unreadable(file, error) from None

    def read_file(self, file: Path, columns: Sequence[str], cursor: Cursor) -> Iterator[Piece]:
        names = self.survey(file).names()
        scan = _scan(file).select(pl.selectors.by_name([name for name in columns if name in names] or names[:1]))
        height, size = scan.select(pl.len()).collect().item(), file.stat().st_size
        sample = scan.head(_SAMPLE_ROWS).collect()
        piece_rows = max(1, 2 * PIECE_BYTES * sample.height // max(int(sample.estimated_size()), sample.height, 1))
        for rows in scan.slice(cursor.offset).collect_batches(chunk_size=piece_rows, lazy=True):
            cursor = replace(cursor, offset=cursor.offset + rows.height)
            yield Piece(rows, cursor, size * cursor.offset / max(height, 1))


def _scan(file: Path) -> pl.LazyFrame:
    return pl.scan_parquet(file, glob=False, hive_partitioning=False)
