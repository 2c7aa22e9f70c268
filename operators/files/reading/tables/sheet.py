"""A sheet of a workbook."""

from collections.abc import Iterator
from dataclasses import replace

from flow.tables import TextRow, read_sheet
from operators.files.reading.pieces import Bookmark, Piece
from operators.files.reading.tables.grid import Grid
from operators.files.reading.tables.table_file import ColumnTypes, TableFile

_PIECE_ROWS = 10_000


class SheetFile(TableFile):
    def survey(self) -> None:
        rows = self._rows(self.options.header if isinstance(self.options.header, int) else 1)
        self._grid = Grid(self, rows, ",")
        values, lines, _ = self._grid.values(row for row in rows if row.line >= self._grid.first_line)
        self._grid.learn(values, lines)
        self._columns = self._grid.settle()

    def columns(self) -> ColumnTypes:
        return self._columns

    def read(self, types: ColumnTypes, start: Bookmark) -> Iterator[Piece]:
        rows = self._rows(max(start.line, self._grid.first_line))
        for first in range(0, len(rows), _PIECE_ROWS):
            part = rows[first : first + _PIECE_ROWS]
            values, lines, flaws = self._grid.values(part)
            done = self.file.size * part[-1].line / rows[-1].line
            yield Piece(self._grid.parsed(values, types), replace(start, line=part[-1].next_line), done, flaws, lines)

    def _rows(self, first_line: int) -> list[TextRow]:
        with self.file.open() as stream:
            return [row for row in read_sheet(stream, self.file.name, self.options.table) if row.line >= first_line]
