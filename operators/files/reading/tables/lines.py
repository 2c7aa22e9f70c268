"""Plain text: a row a line."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from operators.files.reading.pieces import Bookmark, Piece
from operators.files.reading.tables.table_file import ColumnTypes
from operators.files.reading.tables.text import TextFile


class LinesFile(TextFile):
    def survey(self) -> None:
        pass

    def columns(self) -> ColumnTypes:
        return {"text": pl.String()}

    def read(self, types: ColumnTypes, start: Bookmark) -> Iterator[Piece]:
        with self.blocks() as blocks:
            blocks.skip_to(start.line)
            while block := blocks.peek():
                lines, flaws = self.lines(block, blocks.line)
                blocks.drop(len(block), lines.height + len(flaws))
                yield Piece(lines[["text"]], replace(start, line=blocks.line), blocks.bytes_done, flaws, lines["line"])
