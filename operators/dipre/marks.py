"""The marks file: rows that the user has marked right, wrong or corrected, in a CSV file beside the spec."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

import flow
from operators.dipre.relation import Schema, WantedTable
from operators.dipre.values import MAX_VALUE, Values, clean, identity
from operators.files.table import read_table
from operators.files.writing.values import defused

RIGHT, WRONG, CORRECTED = "right", "wrong", "corrected"
_ESCAPE = re.compile("^'(?=[=+@＝＋－＠-])")


class Mark(NamedTuple):
    verdict: str
    values: Values
    url: str


class MarksFile:
    def __init__(self, path: Path, schema: Schema) -> None:
        self.path = path
        self._schema = schema
        self.column = "mark" if "mark" not in schema.fields else "your_mark"
        self._read: tuple[object, dict[Values, Mark]] = (None, {})

    def read(self) -> dict[Values, Mark]:
        """By each row's identity. A later line overrules an earlier one. Raises `FlowError`, which names the line."""
        stat = self.path.stat() if self.path.is_file() else None
        if (stamp := stat and (stat.st_mtime_ns, stat.st_size, stat.st_ino)) != self._read[0]:
            rows = read_table(self.path).fill_null("").to_dicts() if stat and stat.st_size else []
            marks = (self._mark(row, number) for number, row in enumerate(rows, 1) if any(row.values()))
            self._read = stamp, {identity(mark.values): mark for mark in marks}
        return self._read[1]

    def last_read(self) -> dict[Values, Mark]:
        return self._read[1]

    def _mark(self, row: Mapping[str, str], number: int) -> Mark:
        cells = {name.casefold(): _ESCAPE.sub("", value) for name, value in row.items()}
        try:
            if absent := [name for name in (self.column, *self._schema.fields) if name.casefold() not in cells]:
                raise flow.FlowError(f'there is no column "{absent[0]}"; add it, or delete the file')
            if (verdict := cells[self.column].strip().lower()) not in (RIGHT, WRONG, CORRECTED):
                raise flow.FlowError(f'the mark is "{verdict}"; write "{RIGHT}" or "{WRONG}"')
            values = self.values({name: cells[name.casefold()] for name in self._schema.fields})
        except flow.FlowError as error:
            raise flow.FlowError(f"{self.path.name}, row {number}: {error}") from None
        return Mark(verdict, values, cells.get("url", ""))

    def values(self, row: Mapping[str, object]) -> Values:
        values = tuple(clean(str(row.get(name) or "")) for name in self._schema.fields)
        for field, (name, value) in enumerate(zip(self._schema.fields, values, strict=True)):
            if len(value) > MAX_VALUE or not (value or field in self._schema.optional):
                raise flow.FlowError(
                    f'"{name}" is longer than {MAX_VALUE:,} characters' if value else f'"{name}" is empty'
                )
        return values

    def write(self, changes: Mapping[Values, Mark | None]) -> None:
        """Set or take back the marks of these rows."""
        marks = {**self.read(), **{identity(values): mark for values, mark in changes.items()}}
        schema = dict.fromkeys([self.column, *self._schema.fields, "url"], pl.String())
        rows = [(mark.verdict, *(value or None for value in mark.values), mark.url) for mark in marks.values() if mark]
        table = pl.DataFrame(rows, schema, orient="row").select(defused(pl.all()))
        scratch = self.path.with_name(f".{self.path.name}.new")
        try:
            scratch.write_text(table.write_csv(), "utf-8", newline="")
            scratch.replace(self.path)
        except OSError as error:
            raise flow.FlowError(f"{self.path} cannot be written: {error.strerror}") from None


def with_marks(relation: WantedTable, marks: Mapping[Values, Mark]) -> WantedTable:
    """A mark overrules the spec's own examples."""
    confirmed = {mark.values: mark.url for mark in marks.values() if mark.verdict == RIGHT}
    return replace(
        relation,
        seeds=(*(seed for seed in relation.seeds if identity(seed) not in marks), *confirmed),
        wrong=tuple(values for values in relation.wrong if identity(values) not in marks),
        struck=tuple(mark.values for mark in marks.values() if mark.verdict != RIGHT),
        confirmed=confirmed,
    )
