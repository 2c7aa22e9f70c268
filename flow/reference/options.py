"""A class of options as plain JSON Schema, and as entries for a reader."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from flow.options import Tuning
from flow.reference.docstrings import WithDocstrings

Schema = dict[str, Any]

_TYPE_NAMES = {"string": "text", "integer": "integer", "number": "number", "boolean": "true or false"}
_FORMAT_NAMES = {"timespan": "duration", "size": "size", "path": "path"}


@dataclass(frozen=True)
class OptionEntry:
    name: str
    """Dotted for an option of a nested table, with `*` for a key that the user chooses."""
    type: str
    required: bool
    default: str | None
    """As TOML."""
    description: str
    tuning: bool


def options_schema(model: type[BaseModel]) -> Schema:
    """Without references, titles or nulls: editors follow the first badly, and TOML has none of the last."""
    whole = model.model_json_schema(schema_generator=WithDocstrings)

    def plain(schema: Schema) -> Schema:
        if "$ref" in schema:
            schema = {**whole["$defs"][schema["$ref"].rpartition("/")[2]], **schema}
        schema = {k: v for k, v in schema.items() if k not in ("$ref", "$defs", "title") and v is not None}
        for key, value in schema.items():
            if key == "properties":
                schema[key] = {name: plain(each) for name, each in value.items()}
            elif key in ("items", "additionalProperties") and isinstance(value, dict):
                schema[key] = plain(value)
            elif key == "description":
                schema[key] = " ".join(value.split())
        choices = schema.pop("anyOf", None) or schema.pop("oneOf", ())
        branches = [plain(each) for each in choices if each.get("type") != "null"]
        return {**branches[0], **schema} if len(branches) == 1 else schema | ({"anyOf": branches} if branches else {})

    return plain(whole)


def entries(model: type[BaseModel]) -> list[OptionEntry]:
    """The required options first."""
    tuning = {field.alias or name for name, field in model.model_fields.items() if Tuning in field.metadata}
    return list(_entries(options_schema(model), "", tuning))


def _entries(table: Schema, prefix: str, tuning: set[str]) -> Iterator[OptionEntry]:
    required = table.get("required", ())
    for key, schema in sorted(table.get("properties", {}).items(), key=lambda item: item[0] not in required):
        name, default = prefix + key, schema.get("default")
        written = None if default in (None, [], {}) else json.dumps(default, ensure_ascii=False)
        is_tuning = name.partition(".")[0] in tuning
        yield OptionEntry(name, _type_name(schema), key in required, written, schema.get("description", ""), is_tuning)
        for branch in schema.get("anyOf", [schema]):
            yield from _entries(branch, f"{name}.", tuning)
            if isinstance(values := branch.get("additionalProperties"), dict):
                for form in values.get("anyOf", [values]):
                    yield from _entries(form, f"{name}.*.", tuning)


def _type_name(schema: Schema) -> str:
    if "anyOf" in schema:
        return " or ".join(dict.fromkeys(map(_type_name, schema["anyOf"])))
    if "enum" in schema or "const" in schema:
        return ", ".join(map(json.dumps, schema.get("enum") or [schema["const"]]))
    if schema.get("type") == "array":
        return "list"
    if schema.get("type") == "object":
        values = schema.get("additionalProperties")
        return f"table of {_type_name(values)}" if isinstance(values, dict) and "enum" in values else "table"
    return _FORMAT_NAMES.get(schema.get("format", "")) or _TYPE_NAMES.get(schema.get("type", ""), "any")
