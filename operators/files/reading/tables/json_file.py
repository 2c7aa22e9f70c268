"""JSON Lines and JSON.

A regular expression, made from the types found so far, passes the rows that hold nothing new. Those go straight to
Polars' reader. Python's `json` module takes the others.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import polars as pl

import flow
from operators.files.reading import pieces
from operators.files.reading.options import ReadOptions
from operators.files.reading.pieces import Bookmark, Flaw, Piece
from operators.files.reading.tables.json_document import MOST_BYTES, document_rows
from operators.files.reading.tables.json_types import JsonNumber, JsonType
from operators.files.reading.tables.notations import rounded_by_float
from operators.files.reading.tables.table_file import MOST_COLUMNS, ColumnTypes
from operators.files.reading.tables.text import TextFile

_DEEPEST = 30
"""Polars overflows its stack on much deeper values, and that ends the process."""

_FEW_ROWS = 100
_LONG_NUMBER = r"[:,\[][ \t]*-?[0-9](?:[0-9.]{15,}(?:[eE][-+]?[0-9]+)?|[0-9.]*[eE][-+]?[0-9]{3,})"
_DECODER = json.JSONDecoder(parse_int=JsonNumber, parse_float=JsonNumber, parse_constant=lambda _: None)
_LONE_SURROGATE = re.compile(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)")
_ONE_A_LINE = re.compile(rb"\s*\{.*\}[ \t]*\n\s*\{")
_ONE_DOCUMENT = re.compile(rb"\s*(?:\[\s*\{|\{[ \t]*\n)")


class JsonFile(TextFile):
    def __init__(self, file: flow.SourceFile, options: ReadOptions, row_type: JsonType, has_lines: bool) -> None:
        """All the files of a table share one `row_type`. `has_lines` is what the file's name says."""
        super().__init__(file, options)
        self._row_type, self._has_lines = row_type, has_lines
        self._last_line: int | None = None

    def survey(self) -> None:
        """Either format is often saved under the other's name, so the content decides."""
        head = next(self.chunks(), (b"",))[0]
        self._has_lines = not _ONE_DOCUMENT.match(head) if self._has_lines else bool(_ONE_A_LINE.match(head))
        self._has_lines &= self.options.rows is None
        self._has_rows, flaws, end = False, list[Flaw](), Bookmark()
        for piece in self._texts(Bookmark()):
            flaws, end = [*flaws, *piece.flaws, *self._learn(piece.rows)][:1], piece.next
            if flaws and not self._has_rows:
                raise flow.FlowError(f"{flaws[0].place}: {flaws[0].reason}")
        self._last_line = end.line

    def columns(self) -> ColumnTypes:
        return {key: type.column_type() for key, type in self._row_type.fields.items()}

    def read(self, types: ColumnTypes, start: Bookmark) -> Iterator[Piece]:
        for key in (key for key in types if types[key] == pl.String):
            self._row_type.fields[key].make_text()
        for piece in self._texts(start):
            try:
                parsed = self._parsed(piece, ~self._is_regular(piece.rows), types)
            except pl.exceptions.PolarsError:  # the expression lets a misplaced comma pass
                parsed = self._parsed(piece, pl.repeat(True, piece.rows.height, eager=True), types)
            yield parsed

    def _parsed(self, piece: Piece, odd: pl.Series, schema: ColumnTypes) -> Piece:
        """The `odd` rows are first spelled anew, in the types that were found."""
        rows, flaws = piece.rows, list(piece.flaws)
        if odd.any():
            try:
                records = self._records(rows.filter(odd), flaws)
                spelled = [None if record is None else self._row_type.spelled_record(record) for record in records]
            except KeyError:
                raise self.changed() from None
            rows = rows.with_columns(rows["text"].scatter(odd.arg_true(), pl.Series(spelled, dtype=pl.String)))
            rows = rows.drop_nulls()
        data = rows["text"].str.join("\n").cast(pl.Binary).item()
        values = pl.read_ndjson(data, schema=schema) if rows.height else pl.DataFrame(schema=schema)
        return replace(piece, rows=values, flaws=flaws, lines=rows["line"])

    def _learn(self, rows: pl.DataFrame) -> list[Flaw]:
        """Take in a few rows that hold something new, and see which others still do."""
        flaws: list[Flaw] = []
        count, is_large = _FEW_ROWS, rows.height > _FEW_ROWS
        rows = rows.with_columns(is_suspect=is_large and _may_be_rounded(rows))
        while rows.height:
            if is_large and self._has_rows:
                rows = rows.filter(~self._is_regular(rows) | rows["is_suspect"])
            for record in self._records(rows.head(count)[["line", "text"]], flaws):
                if record is not None:
                    self._has_rows = True
                    self._row_type.add_fields(record)
                    self._check_keys()
            for type in self._row_type.fields.values():
                type.limit_width()
            rows, count = rows.slice(count), 8 * count
        return flaws

    def _check_keys(self) -> None:
        if len(self._row_type.fields) > MOST_COLUMNS or self._row_type.is_sparse(500, 100):
            raise flow.FlowError(
                f"{self.file.name} has {len(self._row_type.fields):,} keys and more, which seem to be data and not the "
                'names of columns; put each row\'s keys inside one object, as in {"values": {...}}'
            )

    def _is_regular(self, rows: pl.DataFrame) -> pl.Series:
        try:
            return rows["text"].str.contains(rf"\A{self._row_type.record_pattern()}[ \t]*\z")
        except pl.exceptions.PolarsError:  # the expression has outgrown Polars' limit
            return pl.repeat(False, rows.height, eager=True)

    def _records(self, rows: pl.DataFrame, flaws: list[Flaw]) -> Iterator[dict[str, object] | None]:
        """None for a row that is blank, or that is malformed and goes to `flaws`."""
        for line, text in rows.iter_rows():
            try:
                yield _record(text) if text.strip(" \t\xa0\x1a") else None
            except ValueError as error:
                flaws.append(Flaw(f"{self.file.name}:{line}", f"{error}: {text[:200]!r}; a row must be a JSON object"))
                yield None

    def _texts(self, start: Bookmark) -> Iterator[Piece]:
        """The rows as `line` and `text`. Lines that were added after the survey are left for the next run."""
        if not self._has_lines:
            yield from self._document_texts(start)
            return
        with self.blocks() as blocks:
            blocks.skip_to(start.line)
            while blocks.line != self._last_line and (block := blocks.peek()):
                rows, flaws = self.lines(block, blocks.line)
                blocks.drop(len(block), rows.height + len(flaws))
                if self._last_line and blocks.line > self._last_line:
                    rows, blocks.line = rows.filter(pl.col("line") < self._last_line), self._last_line
                yield Piece(rows, replace(start, line=blocks.line), blocks.bytes_done, flaws)

    def _document_texts(self, start: Bookmark) -> Iterator[Piece]:
        data = bytearray()
        for chunk, _ in self.chunks():
            data += chunk
            if len(data) > MOST_BYTES:
                raise flow.FlowError(f"{self.file.name} is over {MOST_BYTES:,} bytes long; save it as JSON Lines")
        try:
            text = data.decode()
        except UnicodeDecodeError as error:
            flaw = self.stray_byte(data.count(b"\n", 0, error.start) + 1)
            raise flow.FlowError(f"{flaw.place}: {flaw.reason}") from None
        del data
        rows = islice(document_rows(text, self.file.name, self.options.rows, self.doubts), start.offset, None)
        while part := _take(rows):
            start = replace(start, offset=start.offset + len(part))
            yield Piece(pl.DataFrame(part, schema=["line", "text"], orient="row"), start, 0)


def _take(rows: Iterator[tuple[int, str]]) -> list[tuple[int, str]]:
    part, size = [], 0
    while size < pieces.PIECE_BYTES and (row := next(rows, None)):
        part.append(row)
        size += len(row[1])
    return part


def _may_be_rounded(rows: pl.DataFrame) -> pl.Series:
    """Which rows may hold a number that a float would change."""
    found = rows["text"].str.extract_all(_LONG_NUMBER)
    numbers = found.explode(empty_as_null=False).str.strip_chars_start(":,[ \t")
    numbers = numbers.filter(numbers.cast(pl.Float64, strict=False).is_not_null())
    return (found.list.len() > 0) & bool(rounded_by_float(numbers))


def _record(text: str) -> dict[str, object]:
    try:
        row = _DECODER.decode(_LONE_SURROGATE.sub(_mended, text) if "\\ud" in text or "\\uD" in text else text)
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON ({error.msg}, at column {error.colno})") from None
    except RecursionError:
        raise ValueError(f"nested more than {_DEEPEST} deep") from None
    if not isinstance(row, dict):
        raise ValueError("not an object")
    level: list[object] = [row] if text.count("{") + text.count("[") > _DEEPEST else []
    for _ in range(_DEEPEST + 1):
        inner = [item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)]
        if not (level := [value for values in inner for value in values]):
            return row
    raise ValueError(f"nested more than {_DEEPEST} deep")


def _mended(found: re.Match[str]) -> str:
    """Half of a character, left where a text was cut, is one that UTF-8 cannot hold."""
    return "\ufffd" if found[1] else found[0]
