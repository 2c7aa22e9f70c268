"""CSV text to rows, by Python's `csv` module. A malformed row costs only its own line."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

_PADDING = " \t\xa0\x1a"
_OPENING_QUOTE = re.compile(' *"')

csv.field_size_limit(2**31 - 1)


@dataclass(slots=True)
class TextRow:
    line: int
    next_line: int
    cells: list[str]
    """Without the spaces around them, unless those are inside quotes. Empty if a quote is out of place."""
    raw: str = ""

    @property
    def is_blank(self) -> bool:
        return bool(self.cells) and not "".join(self.cells).strip()

    @property
    def width(self) -> int:
        """Without the empty cells at its end, with which spreadsheets pad rows."""
        width = len(self.cells)
        while width and not self.cells[width - 1]:
            width -= 1
        return width


@dataclass(frozen=True)
class Dialect:
    separator: str = ","
    quotes: bool = True
    """Whether double quotes enclose values, or are ordinary characters."""

    def split(self, text: str, first_line: int = 1, is_whole: bool = True) -> Iterator[TextRow]:
        """Every row, blank or not. Unless the text `is_whole`, they stop before a quoted value that runs past it."""
        lines, start = re.findall(".*\n|.+", text), 0

        def rest() -> Iterator[str]:
            return map(lines.__getitem__, range(start, len(lines)))

        def row(cells: list[str], height: int) -> TextRow:
            raw = "".join(lines[start : start + height])
            return TextRow(first_line + start, first_line + start + height, self._unpadded(cells, raw), raw)

        # The module refuses spaces after a closing quote, so a row that it refuses is tried again without them.
        mark, padding = re.escape(self.separator), _PADDING.replace(self.separator, "")
        after_quote = re.compile(rf'(?<=[^"{mark}])((?:"")*")[{padding}]+(?={mark}|$)')
        while start < len(lines):
            try:
                for cells, height in self._records(rest()):
                    yield row(cells, height)
                    start += height
            except csv.Error:
                try:
                    cells, height = next(self._records(after_quote.sub(r"\1", line) for line in rest()))
                except csv.Error as error:
                    if not is_whole and "end of data" in str(error):
                        return
                    cells, height = [], 1
                yield row(cells, height)
                start += height

    def _records(self, lines: Iterable[str]) -> Iterator[tuple[list[str], int]]:
        """The cells of each row, and how many lines it takes."""
        quote = '"' if self.quotes else None
        reader = csv.reader(lines, delimiter=self.separator, quotechar=quote, skipinitialspace=True, strict=True)
        done = 0
        for cells in reader:
            yield cells or [""], reader.line_num - done
            done = reader.line_num

    def _unpadded(self, cells: list[str], raw: str) -> list[str]:
        """The module does not tell which cells were quoted, so each is found again in the row's text."""
        bare = [cell.strip(_PADDING) for cell in cells]
        if bare == cells or not self.quotes or '"' not in raw:
            return bare
        start = 0
        for number, cell in enumerate(cells):
            if opening := _OPENING_QUOTE.match(raw, start):
                bare[number], start = cell, opening.end() + len(cell) + cell.count('"')
            start = raw.find(self.separator, start) + 1
        return bare
