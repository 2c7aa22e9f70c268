"""The kinds of value that an attribute can hold, as operators ask for them and messages name them."""

from typing import Literal

import polars as pl

Holding = Literal["number", "integer", "text", "value"]
"""A value is anything that can be compared: all but lists and structures."""

IN_WORDS: dict[Holding, str] = {"number": "numbers", "integer": "integers", "text": "text", "value": "numbers or text"}


def holds(type: pl.DataType, holding: Holding) -> bool:
    is_text = type in (pl.String, pl.Categorical, pl.Enum)
    fits = {
        "number": type.is_numeric() or type == pl.Boolean,
        "integer": type.is_integer(),
        "text": is_text,
        "value": not type.is_nested(),
    }
    return fits[holding] or isinstance(type, pl.Unknown | pl.Null)


def comparable(*types: pl.DataType) -> bool:
    kinds: tuple[Holding, ...] = ("number", "text")
    known = {type.base_type() for type in types} - {pl.Unknown, pl.Null}
    return len(known) <= 1 or any(all(holds(type, kind) for type in types) for kind in kinds)


def describe(type: pl.DataType) -> str:
    if type.is_numeric():
        return "integers" if type.is_integer() else "decimal numbers"
    if type == pl.Boolean:
        return "truth values"
    if type.is_temporal():
        return "times"
    return "text" if holds(type, "text") else f"values of type {type}"
