"""Batches put together whose columns differ, as those of an open shape may."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

import polars as pl

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)


def merged(frames: Sequence[Frame]) -> Frame:
    """With every column of each. Where one holds lists here and text or numbers there, its lists become JSON text.

    Numbers become text too if they could not otherwise keep all their digits.
    """
    schemas = [frame.collect_schema() for frame in frames]
    if all(schema == schemas[0] for schema in schemas):
        return pl.concat(frames)
    types: defaultdict[str, list[pl.DataType]] = defaultdict(list)
    for schema in schemas:
        for name, type in schema.items():
            types[name].append(type)
    clashing = [name for name, found in types.items() if not _fit_together(found) or _would_round(name, frames)]
    mended = [
        frame.with_columns(_as_text(name, schema[name]) for name in clashing if name in schema)
        for frame, schema in zip(frames, schemas, strict=True)
    ]
    return pl.concat(mended, how="diagonal_relaxed")


def _would_round(name: str, frames: Sequence[Frame]) -> bool:
    """Whether fractions would turn the column into floats, and it has a whole number that no float holds."""
    typed = [(frame, type) for frame in frames if (type := frame.collect_schema().get(name))]
    if not any(type.is_float() for _, type in typed):
        return False
    is_large = (pl.col(name).cast(pl.Float64).abs() >= 2.0**53).any()
    return any(frame.lazy().select(is_large).collect().item() for frame, type in typed if type.is_integer())


def _fit_together(types: Sequence[object]) -> bool:
    known = [type for type in types if type != pl.Null]
    if lists := [type for type in known if isinstance(type, pl.List)]:
        return len(lists) == len(known) and _fit_together([type.inner for type in lists])
    if structs := [type.to_schema() for type in known if isinstance(type, pl.Struct)]:
        names = {name for fields in structs for name in fields}
        inner = ([fields[name] for fields in structs if name in fields] for name in names)
        return len(structs) == len(known) and all(map(_fit_together, inner))
    return len({type == pl.Boolean for type in known}) < 2


def _as_text(name: str, type: pl.DataType) -> pl.Expr:
    if not type.is_nested():
        return pl.col(name).cast(pl.String)
    wrapped = pl.struct(pl.col(name).alias("v")).struct.json_encode()
    return pl.when(pl.col(name).is_not_null()).then(wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")).alias(name)
