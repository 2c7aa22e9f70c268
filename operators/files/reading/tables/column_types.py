"""From the types that were found to those that `read` gives, which the option `types` can choose."""

import json
from dataclasses import replace

import polars as pl

import flow
from flow import suggest
from flow.tables import plain
from operators.files.columns import with_columns
from operators.files.reading.options import ReadOptions
from operators.files.reading.pieces import Flaw, Piece
from operators.files.reading.spellings import spellings
from operators.files.reading.tables.notations import parse_as
from operators.files.reading.tables.table_file import ColumnTypes


def final_types(found: ColumnTypes, options: ReadOptions) -> dict[str, pl.DataType]:
    for name in options.types:
        if plain(name) not in spellings(found):
            raise flow.FlowError(f'`types` names "{name}", which is not a column{suggest(name, found)}')
    return {name: options.type_of(name) or _usable(name, type) for name, type in found.items()}


def conformed(piece: Piece, types: ColumnTypes, options: ReadOptions, source: str, decimal: str) -> Piece:
    """Just these columns, in these types. A row with a value that is not of the type the user chose becomes a flaw."""
    columns, misfits = {}, {}
    for column in with_columns(piece.rows, list(types)):
        name, type = column.name, types[column.name]
        if type not in (column.dtype, pl.String) and options.type_of(name):
            text = converted(column, pl.String())
            column = parse_as(text, type, decimal if column.dtype == pl.String else ".")
            for row in (column.is_null() & text.is_not_null()).arg_true():
                reason = f'{text[row][:60]!r} is not what `types` says of "{name}"; mend it, or list it under `missing`'
                misfits[row] = Flaw(f"{source}:{piece.lines[row]}", reason)
        columns[name] = converted(column, type)
    rows = pl.DataFrame(columns)
    rows = rows.filter(~pl.int_range(pl.len()).is_in(list(misfits))) if misfits else rows
    return replace(piece, rows=rows, flaws=[*piece.flaws, *misfits.values()])


def converted(column: pl.Series, type: pl.DataType) -> pl.Series:
    if column.dtype == type:
        return column
    if column.dtype.is_nested() and type == pl.String:
        texts = [None if value is None else json.dumps(value, default=str) for value in column.to_list()]
        return pl.Series(column.name, texts, type)
    if type.is_nested():  # a cast cannot add a field to a record
        wide = pl.DataFrame(schema={column.name: type})
        return pl.concat([wide, column.to_frame()], how="vertical_relaxed").to_series()
    return column.cast(type)


def _usable(name: str, type: pl.DataType) -> pl.DataType:
    """Ids have one type everywhere, so that relations from different files can meet."""
    is_id = plain(name) in ("id", "start", "end")
    if is_id and (type == pl.Null or (type.is_integer() and type not in (pl.UInt64, pl.Int128))):
        return pl.Int64()
    return pl.String() if type in (pl.Null, pl.Categorical, pl.Enum) else type
