"""Parquet, which cannot grow: it is built whole from the round's spool."""

from pathlib import Path

import polars as pl

from operators.files.writing.destination import Destination, beside, sync

_GROUP_BYTES = 32_000_000
_MOST_GROUP_ROWS = 250_000


class ParquetFile(Destination):
    def add(self, rows: pl.DataFrame) -> None:
        self.state.spool("rows").append(rows)

    def build(self) -> None:
        self._write(beside(self.target))

    def commit(self) -> Path:
        if not beside(self.target).exists():  # removed by hand between two runs
            self.build()
        self.state.spool("rows").clear()
        return self.publish(beside(self.target))

    def stop(self) -> None:
        if self.delivery.is_first and (self.state.spool("rows") or not self.target.exists()):
            self._write(file := beside(self.target, "stop"))
            self.publish(file)

    def _write(self, file: Path) -> None:
        spool = self.state.spool("rows")
        parts = [spool.scan() if spool else self.delivery.schema.to_frame().lazy()]
        if self.delivery.adds and self.target.exists():
            parts.insert(0, pl.scan_parquet(self.target, glob=False))
        write_parquet(pl.concat(parts, how="diagonal_relaxed"), file, spool.bytes / max(len(spool), 1))


def write_parquet(rows: pl.LazyFrame, file: Path, row_bytes: float) -> None:
    """A group of rows is held in memory, here and by readers, so its length follows their size."""
    rows.sink_parquet(file, row_group_size=min(_MOST_GROUP_ROWS, 1 + int(_GROUP_BYTES / max(row_bytes, 1))))
    sync(file)
