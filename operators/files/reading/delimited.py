"""CSV and TSV."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from operators.files.reading.layout import Layout, read_layout
from operators.files.reading.notations import TEXT, Evidence, Notation, notation_for, tidy, unpadded
from operators.files.reading.options import ReadOptions
from operators.files.reading.source import PIECE_BYTES, Cursor, Flaw, Piece, Source, outgrown
from operators.files.reading.text import Text, open_text

_MOST_REGULAR_COLUMNS = 300
"""With more, the expression for a regular row gains little, and then outgrows Polars' limit."""


@dataclass(frozen=True)
class _Surveyed:
    layout: Layout
    start: Cursor
    notations: Mapping[str, Notation]
    """For the columns that have values."""
    mark: str


class Delimited(Source):
    def __init__(self, files: Sequence[Path], options: ReadOptions) -> None:
        self._surveyed: dict[Path, _Surveyed] = {}
        super().__init__(files, options)

    def survey(self, file: Path) -> pl.Schema:
        with open_text(file, self.options.encoding, size=self.survey_size) as text:
            layout, start = read_layout(text, self.options), text.cursor
            evidence = self._gather(text, layout) if layout.names else {}
        marks = {column.mark for column in evidence.values()} - {None}
        proved, separator = marks.pop() if len(marks) == 1 else None, layout.grammar.separator
        notations = {}
        for name, column in evidence.items():
            if column.has_values and not self.chosen_type(name):
                if (notation := column.choose(self.options.decimal, proved, separator)) is None:
                    raise column.ambiguity(file, name)
                notations[name] = notation
                if column.stray:
                    self.doubts.append(column.describe_stray(file, name))
        mark = self.options.decimal or proved or ("," if separator == ";" else ".")
        self._surveyed[file] = _Surveyed(layout, start, notations, mark)
        header = list(zip(layout.typed, layout.names, strict=True))
        self.typed += header
        if layout.title_above:
            self.doubts.append(f"{file}:{layout.title_above}: this is taken for the header; if it is not, set `header`")
        # A column with neither a name nor values is a spreadsheet's margin.
        names = [name for cell, name in header if cell or evidence[name].has_values or not text.is_over]
        return pl.Schema({name: notations[name].type if name in notations else pl.Null for name in names})

    def read_file(self, file: Path, columns: Sequence[str], cursor: Cursor) -> Iterator[Piece]:
        surveyed = self._surveyed[file]
        layout = surveyed.layout
        if not layout.names:
            return
        notations = {name: self._notation(name, surveyed) for name in layout.names if name in columns}
        notations = notations or {layout.names[0]: TEXT}
        patterns = [notations.get(name, TEXT).regular for name in layout.names]
        cursor = cursor if cursor.offset else replace(surveyed.start, file=cursor.file)
        with open_text(file, self.options.encoding, cursor) as text:
            while text.extend():
                flaws: list[Flaw] = []
                if size := _regular_size(text, layout, patterns):
                    rows = self._read_regular(text, size, layout, notations)
                else:
                    rows, flaws = self._read_carefully(text, layout, notations)
                yield Piece(rows, text.cursor, text.position(), flaws)

    def _gather(self, text: Text, layout: Layout) -> dict[str, Evidence]:
        evidence = {name: Evidence() for name in layout.names}
        text.extend(0)
        while text.block:
            if size := _regular_size(text, layout, [column.uninformative for column in evidence.values()]):
                text.advance(size)
            else:
                values, lines, _ = layout.rows(text, layout.names)
                for column in self._without_missing(values):
                    evidence[column.name].add(column, lines)
            if text.cursor.offset > self.survey_size:
                break
            text.extend(min(text.cursor.offset, PIECE_BYTES))
        return evidence

    def _notation(self, name: str, surveyed: _Surveyed) -> Notation:
        """A column's type is the one it has in all files together, which may be wider than in this one."""
        own = surveyed.notations.get(name, TEXT)
        return own if own.type == self.schema[name] else notation_for(self.schema[name], own.mark or surveyed.mark)

    def _read_regular(self, text: Text, size: int, layout: Layout, notations: Mapping[str, Notation]) -> pl.DataFrame:
        grammar, block = layout.grammar, text.block[:size]
        # A header keeps Polars from taking the first value for the mark of a compressed file.
        header = grammar.separator.join(map(str, range(len(layout.names))))
        rows = pl.read_csv(
            f"{header}\n{block}".encode(),
            separator=grammar.separator,
            quote_char='"' if grammar.quotes else None,
            schema={str(number): notations.get(name, TEXT).type for number, name in enumerate(layout.names)},
            columns=[number for number, name in enumerate(layout.names) if name in notations],
            null_values=self.options.missing or None,
        )
        text.advance(size, None if '"' in block else rows.height)
        return rows.rename(lambda number: layout.names[int(number)])

    def _read_carefully(
        self, text: Text, layout: Layout, notations: Mapping[str, Notation]
    ) -> tuple[pl.DataFrame, list[Flaw]]:
        values, lines, flaws = layout.rows(text, list(notations))
        columns, is_kept = [], pl.repeat(True, len(lines), eager=True)
        for column, (name, notation) in zip(self._without_missing(values), notations.items(), strict=True):
            if notation is not TEXT:
                column = unpadded(tidy(column)) if self.chosen_type(name) else tidy(column)
                if not (fits := notation.fits(column)).all():
                    odd = zip(lines.filter(~fits), column.filter(~fits), strict=True)
                    flaws += [self._misfit(f"{text.path}:{line}", name, value) for line, value in odd]
                    column, is_kept = column.set(~fits, None), is_kept & fits
            columns.append(notation.parse(column))
        return pl.DataFrame(columns).filter(is_kept), flaws

    def _misfit(self, place: str, name: str, value: str) -> Flaw:
        """Against a type that the user chose the row is at fault. Against one that was found, the type is."""
        if not self.chosen_type(name):
            raise outgrown(place, name, repr(value[:60]))
        return Flaw(place, f'{value[:60]!r} is not what `types` says of "{name}"; mend it, or list it under `missing`')

    def _without_missing(self, values: pl.DataFrame) -> pl.DataFrame:
        return values.select(pl.all().replace(self.options.missing, None)) if self.options.missing else values


def _regular_size(text: Text, layout: Layout, patterns: Sequence[str | None]) -> int:
    """Zero unless most of the block is regular, as a block is not worth cutting at each odd row."""
    size = layout.grammar.regular_size(text.block, patterns) if len(patterns) <= _MOST_REGULAR_COLUMNS else 0
    return size if 2 * size > len(text.block) else 0
