"""Plain text: a row a line."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from operators.files.reading.source import Cursor, Piece, Source
from operators.files.reading.text import open_text


class Lines(Source):
    def survey(self, file: Path) -> pl.Schema:
        return pl.Schema({"text": pl.String})

    def read_file(self, file: Path, columns: Sequence[str], cursor: Cursor) -> Iterator[Piece]:
        with open_text(file, self.options.encoding, cursor) as text:
            while text.extend():
                lines = pl.Series("text", [text.block]).str.split("\n")[0][:-1]
                text.advance(lines=len(lines))
                yield Piece(lines.to_frame("text"), text.cursor, text.position())
