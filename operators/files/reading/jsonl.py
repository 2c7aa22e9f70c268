"""JSON Lines."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import polars as pl

import flow
from operators.files.reading.options import TYPES
from operators.files.reading.source import Cursor, Flaw, Piece, Source, outgrown, widen
from operators.files.reading.text import Text, open_text

_TOO_DEEP = r'(?:[\[{]\s*(?:"[^"]*"\s*:\s*)?){100}'
_DEEPEST = 100


class JsonLines(Source):
    def survey(self, file: Path) -> pl.Schema:
        schemas = []
        with open_text(file, self.options.encoding, size=self.survey_size) as text:
            while text.cursor.offset < self.survey_size and text.extend():
                rows, flaws = _parse(text, {})
                if flaws and rows.is_empty() and not schemas:
                    raise flow.FlowError(f"{flaws[0].place}: {flaws[0].reason}")
                schemas.append(rows.schema)
                text.advance()
        found = widen(schemas)
        late = {} if text.is_over else {name: TYPES[type] for name, type in self.options.types.items()}
        return pl.Schema({**found, **{name: type for name, type in late.items() if name not in found}})

    def read_file(self, file: Path, columns: Sequence[str], cursor: Cursor) -> Iterator[Piece]:
        as_text = {name: type for name, type in self.schema.items() if type == pl.String}
        known = set(self.schema)
        with open_text(file, self.options.encoding, cursor) as text:
            while text.extend():
                (rows, flaws), first = _parse(text, as_text), text.cursor.line
                text.advance()
                place = f"{file}:{first}-{text.cursor.line - 1}"
                self._check_types(rows, columns, place)
                for key in sorted(set(rows.columns) - known):
                    reason = f'the key "{key}" is not at the start of this large input; to read it, add it to `types`'
                    flaws.append(Flaw(place, reason))
                known.update(rows.columns)
                yield Piece(rows, text.cursor, text.position(), flaws)

    def _check_types(self, rows: pl.DataFrame, columns: Sequence[str], place: str) -> None:
        needed = widen([self.schema, rows.schema])
        for name in columns:
            is_parsed = name in rows and rows.schema[name] == pl.String and self.chosen_type(name)
            if needed[name] != self.schema[name] and not is_parsed:
                values = rows[name].drop_nulls()
                odd = values.filter(values.cast(pl.String).cast(self.schema[name], strict=False).is_null())
                raise outgrown(place, name, (odd if len(odd) else values)[0])


def _parse(text: Text, as_text: Mapping[str, pl.DataType]) -> tuple[pl.DataFrame, list[Flaw]]:
    if not pl.Series([text.block]).str.contains(_TOO_DEEP).item():
        try:
            return _frame(text.block, as_text), []
        except pl.exceptions.PolarsError:
            pass
    return _parse_each_line(text, as_text)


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
    clashing = {key: pl.String() for key, lines in values.items() if _clash(lines)}
    return _frame("\n".join(map(json.dumps, rows)), {**as_text, **clashing}) if rows else pl.DataFrame(), flaws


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
    for _ in range(_DEEPEST):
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
