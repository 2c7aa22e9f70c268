"""CSV and TSV."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from operators.files.reading.layout import Layout, read_layout
from operators.files.reading.notations import TEXT, Evidence, Notation, notation_for, tidy
from operators.files.reading.options import ReadOptions
from operators.files.reading.source import PIECE_BYTES, Cursor, Flaw, Piece, Source, outgrown
from operators.files.reading.text import Text, open_text

_MOST_REGULAR_COLUMNS = 100
"""With more, the expression for a regular row is slower than splitting the rows."""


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
        values = self._without_missing(values)
        for name, notation in notations.items():
            if notation is TEXT:
                continue
            column, is_chosen = tidy(values[name]), self.chosen_type(name) is not None
            values = values.with_columns(column.str.replace(r"^\+?(-?)0*([0-9])", "$1$2") if is_chosen else column)
            fits = notation.fits(values[name])
            for line, value in zip(lines.filter(~fits), values[name].filter(~fits), strict=True):
                if not is_chosen:
                    raise outgrown(f"{text.path}:{line}", name, repr(value[:60]))
                reason = f'{value[:60]!r} is not what `types` says of "{name}"; mend it, or list it under `missing`'
                flaws.append(Flaw(f"{text.path}:{line}", reason))
            values, lines = values.filter(fits), lines.filter(fits)
        return pl.DataFrame({name: notation.parse(values[name]) for name, notation in notations.items()}), flaws

    def _without_missing(self, values: pl.DataFrame) -> pl.DataFrame:
        return values.select(pl.all().replace(self.options.missing, None)) if self.options.missing else values


def _regular_size(text: Text, layout: Layout, patterns: Sequence[str | None]) -> int:
    """Zero unless most of the block is regular, as a block is not worth cutting at each odd row."""
    size = layout.grammar.regular_size(text.block, patterns) if len(patterns) <= _MOST_REGULAR_COLUMNS else 0
    return size if 2 * size > len(text.block) else 0
