"""The JSON Schema of a spec, with which editors complete and check it."""

import inspect

from flow.operator import Operator
from flow.reference.options import Schema, options_schema
from flow.registry import operator_types
from flow.spec.settings import Settings
from flow.spec.types import load_operator

_SOURCES: list[Schema] = [{"type": "string"}, {"type": "array", "items": {"type": "string"}, "minItems": 1}]


def spec_schema() -> Schema:
    """It covers every installed operator, plug-ins included."""
    operators = [_operator_schema(name, load_operator(name)) for name in operator_types()]
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "flow spec",
        "type": "object",
        "properties": {
            "flow": options_schema(Settings),
            "operators": {"type": "object", "minProperties": 1, "additionalProperties": {"oneOf": operators}},
        },
        "required": ["operators"],
        "additionalProperties": False,
    }


def summary(kind: type[Operator]) -> str:
    """The first paragraph of an operator's docstring."""
    return " ".join(inspect.cleandoc(kind.__doc__ or "").partition("\n\n")[0].split())


def _operator_schema(name: str, kind: type[Operator]) -> Schema:
    options = options_schema(kind.Options)
    wiring: Schema = {"type": {"const": name, "description": summary(kind)}}
    if kind.ports:
        ports = {port.name: {"anyOf": _SOURCES} for port in kind.ports}
        others = {"anyOf": _SOURCES} if kind.takes_any_ports else False
        by_port = {"type": "object", "properties": ports, "additionalProperties": others}
        wiring["input"] = {
            "anyOf": [*_SOURCES, by_port],
            "description": 'An operator\'s name, "name.output", a list of those to merge, or a table by port.',
        }
        wiring["feedback"] = {"anyOf": _SOURCES, "description": "An input that closes a loop."}
    needs_input = any(port.required for port in kind.ports)
    return options | {
        "description": summary(kind),
        "properties": wiring | options.get("properties", {}),
        "required": ["type", *["input"] * needs_input, *options.get("required", ())],
    }
