"""JSON Lines."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path

import polars as pl

import flow
from operators.files.reading.options import TYPES
from operators.files.reading.source import Cursor, Flaw, Piece, Source, outgrown, widen
from operators.files.reading.text import Text, open_text

_DEEPEST = 30
"""Polars overflows its stack on much deeper values, and that ends the process."""

_FLAT = r'[^"\[\]{}\n]|"(?:[^"\\\n]|\\.)*"'
_SHALLOW = reduce(lambda inner, _: rf"(?:{_FLAT}|[\[{{]{inner}[\]}}])*", range(_DEEPEST), f"(?:{_FLAT})*")
_KEY_WITH_VALUE = r'"\s*:\s*[^n\s]'


class JsonLines(Source):
    def survey(self, file: Path) -> pl.Schema:
        found = pl.Schema()
        with open_text(file, self.options.encoding, size=self.survey_size) as text:
            while text.cursor.offset < self.survey_size and text.extend():
                rows, flaws = _parse(text, found)
                if flaws and not (found or rows.height):
                    raise flow.FlowError(f"{flaws[0].place}: {flaws[0].reason}")
                found = widen([found, rows.schema])
                text.advance()
        late = {} if text.is_over else {name: TYPES[type] for name, type in self.options.types.items()}
        return pl.Schema({**found, **{name: type for name, type in late.items() if name not in found}})

    def read_file(self, file: Path, columns: Sequence[str], cursor: Cursor) -> Iterator[Piece]:
        known = set(self.schema)
        with open_text(file, self.options.encoding, cursor) as text:
            while text.extend():
                (rows, flaws), first = _parse(text, self.schema), text.cursor.line
                text.advance()
                place = f"{file}:{first}-{text.cursor.line - 1}"
                self._check_types(rows, columns, place)
                for key in sorted(set(rows.columns) - known):
                    reason = f'the key "{key}" is not at the start of this large input; to read it, add it to `types`'
                    flaws.append(Flaw(place, reason))
                known.update(rows.columns)
                yield Piece(rows, text.cursor, text.position(), flaws)

    def _check_types(self, rows: pl.DataFrame, columns: Sequence[str], place: str) -> None:
        """A cast would round a fraction to an integer without a word."""
        needed = widen([self.schema, rows.schema])
        for name in columns:
            is_parsed = name in rows and rows.schema[name] == pl.String and self.chosen_type(name)
            if needed[name] != self.schema[name] and not is_parsed:
                raise outgrown(place, name, f"values of the type {rows.schema[name]}")


def _parse(text: Text, expected: pl.Schema) -> tuple[pl.DataFrame, list[Flaw]]:
    """The block's rows, in the `expected` types if they fit, and otherwise in their own."""
    as_text = {name: type for name, type in expected.items() if type == pl.String}
    block = pl.Series([text.block])
    if _is_shallow(text.block, block):
        # Finding types costs twice what parsing does. Counting the values shows that no key was passed over.
        with suppress(pl.exceptions.PolarsError):
            if expected and not any(type == pl.Struct for type in expected.values()):
                rows = pl.read_ndjson(text.block.encode(), schema=expected)
                if sum(column.count() for column in rows) == _values_in(block):
                    return rows, []
        with suppress(pl.exceptions.PolarsError):
            return _frame(text.block, as_text), []
    return _parse_each_line(text, as_text)


def _is_shallow(text: str, block: pl.Series) -> bool:
    is_flat = text.count("[") + text.count("{") <= text.count("\n{") + _DEEPEST
    return is_flat or bool(block.str.contains(rf"\A(?:{_SHALLOW}\n)*\z").item())


def _values_in(block: pl.Series) -> int:
    """The keys whose value is not null. An escaped quote ends none."""
    return int(
        block.str.count_matches(_KEY_WITH_VALUE).item() - block.str.count_matches(rf"\\{_KEY_WITH_VALUE}").item()
    )


def _frame(lines: str, as_text: Mapping[str, pl.DataType]) -> pl.DataFrame:
    return pl.read_ndjson(lines.encode(), infer_schema_length=None, schema_overrides=as_text or None)


def _parse_each_line(text: Text, as_text: Mapping[str, pl.DataType]) -> tuple[pl.DataFrame, list[Flaw]]:
    """For a block that Polars refuses: find its malformed lines, and keep as JSON text the keys whose types clash."""
    rows, flaws = [], []
    for number, line in enumerate(text.block.split("\n"), text.cursor.line):
        try:
            rows += [_object(line)] if line.strip() else []
        except ValueError as error:
            flaws.append(Flaw(f"{text.path}:{number}", f"{error}: {line[:200]!r}; each line must hold one JSON object"))
    values = defaultdict(list)
    for row in rows:
        for key, value in row.items():
            values[key].append(json.dumps({"value": value}))
    clashing = {key for key, lines in values.items() if _clash(lines)}
    for row in rows:
        row.update({key: json.dumps(row[key]) for key in clashing if not isinstance(row.get(key), str | None)})
    return _frame("\n".join(map(json.dumps, rows)), as_text) if rows else pl.DataFrame(), flaws


def _object(line: str) -> dict[str, object]:
    try:
        row = json.loads(line, parse_constant=lambda _: None)
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON ({error.msg}, at column {error.colno})") from None
    except RecursionError:
        raise ValueError(f"nested more than {_DEEPEST} deep") from None
    if not isinstance(row, dict):
        raise ValueError("not an object")
    level: list[object] = [row]
    for _ in range(_DEEPEST + 1):
        inner = [item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)]
        if not (level := [value for values in inner for value in values]):
            return row
    raise ValueError(f"nested more than {_DEEPEST} deep")


def _clash(lines: list[str]) -> bool:
    try:
        _frame("\n".join(lines), {})
    except pl.exceptions.PolarsError:
        return True
    return False
