"""Parquet, which cannot grow: it is built whole from the round's spool."""

from pathlib import Path

import polars as pl

from operators.files.keys import column
from operators.files.writing.destination import Destination, beside, sync
from operators.files.writing.values import as_text, without_empty_records

_GROUP_BYTES = 32_000_000
_MOST_GROUP_ROWS = 250_000
_LARGEST_EXACT_FLOAT = 2**53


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
        if self.may_show_unfinished and (self.state.spool("rows") or not self.target.exists()):
            self._write(file := beside(self.target, "stop"))
            self.sign_unfinished(file)
            self.state.publish(file, self.target)

    def _write(self, file: Path) -> None:
        spool = self.state.spool("rows")
        rows = spool.scan() if spool else self.placement.schema.to_frame().lazy()
        earlier = self.target if self.placement.adds and self.target.exists() else None
        write_parquet(rows, file, spool.bytes / max(len(spool), 1), earlier)


def write_parquet(rows: pl.LazyFrame, file: Path, row_bytes: float, earlier: Path | None = None) -> None:
    """Write the rows of an `earlier` file, and then these."""
    rows = without_empty_records(rows)
    if earlier:
        rows = _joined(pl.scan_parquet(earlier, glob=False), rows)
    try:
        # A group of rows is held in memory, here and by readers, so its length follows their size.
        rows.sink_parquet(file, row_group_size=min(_MOST_GROUP_ROWS, 1 + int(_GROUP_BYTES / max(row_bytes, 1))))
        sync(file)
    except Exception:
        file.unlink(missing_ok=True)  # the disk may be full
        raise


def _joined(old: pl.LazyFrame, new: pl.LazyFrame) -> pl.LazyFrame:
    """A column whose type has changed gets one that holds the values of both. Failing all else, that is text."""
    types, new_types = old.collect_schema(), new.collect_schema()
    changed = [name for name, type in new_types.items() if types.get(name, type) != type]
    for name in changed:
        if not _has_common_type(*(rows.select(column(name).alias("value")) for rows in (old, new))):
            old = old.with_columns(as_text(column(name), types[name]).alias(name))
            new = new.with_columns(as_text(column(name), new_types[name]).alias(name))
    return pl.concat([old, new], how="diagonal_relaxed")


def _has_common_type(*columns: pl.LazyFrame) -> bool:
    types = [values.collect_schema()["value"] for values in columns]
    if pl.Null in types or all(type.is_integer() for type in types) or all(type.is_decimal() for type in types):
        return True
    if all(type.is_integer() or type.is_float() for type in types):
        whole = [values for values, type in zip(columns, types, strict=True) if type.is_integer()]
        is_large = (pl.col("value").cast(pl.Int128).abs() > _LARGEST_EXACT_FLOAT).any()
        return not any(values.select(is_large).collect().item() for values in whole)
    try:
        return types[0].is_nested() and pl.concat(columns, how="vertical_relaxed").collect_schema()["value"].is_nested()
    except pl.exceptions.PolarsError:
        return False
