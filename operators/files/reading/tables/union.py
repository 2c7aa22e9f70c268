"""Several files as one table: all their columns, each in a type that keeps every value of every file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce

import polars as pl

import flow
from operators.files.formats import Format
from operators.files.reading.options import ReadOptions
from operators.files.reading.pieces import Bookmark, Piece
from operators.files.reading.tables.column_types import conformed, converted, final_types
from operators.files.reading.tables.delimited import DelimitedFile, TsvFile
from operators.files.reading.tables.json_file import JsonFile
from operators.files.reading.tables.json_types import JsonType
from operators.files.reading.tables.lines import LinesFile
from operators.files.reading.tables.parquet import ParquetTableFile
from operators.files.reading.tables.sheet import SheetFile
from operators.files.reading.tables.sqlite import SqliteFile
from operators.files.reading.tables.table_file import ColumnTypes, TableFile

_CLASSES: dict[Format, type[TableFile]] = {
    "csv": DelimitedFile,
    "tsv": TsvFile,
    "parquet": ParquetTableFile,
    "sqlite": SqliteFile,
    "xlsx": SheetFile,
    "text": LinesFile,
}


class FileUnion:
    def __init__(self, files: Sequence[tuple[flow.SourceFile, Format]], options: ReadOptions) -> None:
        self._options, row_type = options, JsonType()
        self.tables = [
            _CLASSES[format](file, options)
            if format in _CLASSES
            else JsonFile(file, options, row_type, has_lines=format == "jsonl")
            for file, format in files
        ]
        for table in self.tables:
            with _blamed(table):
                table.survey()
        self._own = [table.columns() for table in self.tables]
        self._check_formats([format for _, format in files])
        names = dict.fromkeys(name for columns in self._own for name in columns)
        self.columns = final_types({name: self._common_type(name) for name in names}, options)

    def read(self, names: Sequence[str], start: Bookmark) -> Iterator[Piece]:
        wanted = {name: self.columns[name] for name in names}
        for number in range(start.file, len(self.tables)):
            table, own = self.tables[number], self._own[number]
            types = {name: self._asked(name, own[name]) for name in names if name in own}
            # A file that has none of the columns still has its rows.
            if types := types or dict(list(own.items())[:1]):
                with _blamed(table):
                    for piece in table.read(types, start if number == start.file else Bookmark(number)):
                        yield conformed(piece, wanted, self._options, table.file.name, table.decimal)

    def _asked(self, name: str, own: pl.DataType) -> pl.DataType:
        """Text is taken as it was written, not parsed and printed again."""
        is_retyped = own != self.columns[name] and (self.columns[name] == pl.String or self._options.type_of(name))
        return pl.String() if is_retyped and own != pl.Binary else own

    def _common_type(self, name: str) -> pl.DataType:
        """The types' common one, if every value comes back from it unchanged. Otherwise text."""
        own = [(table, columns[name]) for table, columns in zip(self.tables, self._own, strict=True) if name in columns]
        wide = reduce(_wider, (type for _, type in own))
        written = [table.decimals[name] for table, _ in own if name in table.decimals]
        if any(is_padded for _, is_padded in written) and len({n for counts, _ in written for n in counts}) > 1:
            return pl.String()  # 3.10 in one file, and 3.9 in another
        narrower = [(table, type) for table, type in own if type not in (wide, pl.Null)]
        if wide == pl.String or all(_survives(table, {name: type}, wide) for table, type in narrower):
            return wide
        return pl.String()

    def _check_formats(self, formats: Sequence[Format]) -> None:
        """Files of several formats are one table only if they have the same columns."""
        columns: dict[Format, set[str]] = {}
        for format, own in zip(formats, self._own, strict=True):
            columns.setdefault(format, set()).update(own)
        if len({frozenset(names) for names in columns.values() if names}) > 1:
            examples = " and ".join(self.tables[formats.index(format)].file.name for format in columns)
            raise flow.FlowError(f"{examples} differ in format and columns; set `format`, or narrow `path` by a glob")


@contextmanager
def _blamed(table: TableFile) -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        raise table.unreadable(error) from None


def _wider(one: pl.DataType, other: pl.DataType) -> pl.DataType:
    if one == other or pl.Null in (one, other):
        return other if one == pl.Null else one
    if len({(type == pl.Boolean, type.is_nested(), type.is_temporal()) for type in (one, other)}) > 1:
        return pl.String()
    try:
        return pl.concat([pl.DataFrame(schema={"": type}) for type in (one, other)], how="vertical_relaxed").dtypes[0]
    except pl.exceptions.PolarsError:
        return pl.String()


def _survives(table: TableFile, column: ColumnTypes, wide: pl.DataType) -> bool:
    try:
        values = (piece.rows.to_series() for piece in table.read(column, Bookmark()))
        return all(converted(part, wide).cast(part.dtype, strict=False).equals(part) for part in values)
    except pl.exceptions.PolarsError:
        return False
