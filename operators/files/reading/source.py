"""What every format offers to `read`: a schema before the run, and pieces from any cursor during it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

import flow
from flow import suggest
from operators.files.columns import with_columns
from operators.files.reading.names import plain, spellings
from operators.files.reading.options import TYPES, ReadOptions

PIECE_BYTES = 4_000_000

SURVEY_BYTES = 100_000_000
"""Text up to this size is looked through for its types before the run. Of more, only each file's start is."""

_SAMPLE_BYTES = 1_000_000


@dataclass(frozen=True)
class Cursor:
    file: int = 0
    offset: int = 0
    """Within the file, in the format's own unit."""
    line: int = 1


@dataclass(frozen=True)
class Flaw:
    """Something that could not be read."""

    place: str
    reason: str


@dataclass(frozen=True)
class Piece:
    rows: pl.DataFrame
    cursor: Cursor
    """Where the next piece starts."""
    bytes_done: float
    """How much of the cursor's file has been read."""
    flaws: Sequence[Flaw] = field(default_factory=list)


class Source:
    """Files of one format, as one table."""

    def __init__(self, files: Sequence[Path], options: ReadOptions) -> None:
        self.files = files
        self.options = options
        self.typed: list[tuple[str, str]] = []
        """The cells of the files' headers, each with the name of its column."""
        self.doubts: list[str] = []
        """What the survey decided that the user may not expect."""
        is_small = sum(file.stat().st_size for file in files) <= SURVEY_BYTES
        self.survey_size = SURVEY_BYTES if is_small else _SAMPLE_BYTES
        self.schema = self._settle(widen(self.survey(file) for file in files))

    def survey(self, file: Path) -> pl.Schema:
        """The columns of one file. One without any value has the type Null."""
        raise NotImplementedError

    def read_file(self, file: Path, columns: Sequence[str], cursor: Cursor) -> Iterator[Piece]:
        """Those of the columns that the file has, or any one if it has none of them."""
        raise NotImplementedError

    def read(self, columns: Sequence[str], cursor: Cursor) -> Iterator[Piece]:
        for number in range(cursor.file, len(self.files)):
            file = self.files[number]
            try:
                for piece in self.read_file(file, columns, cursor if number == cursor.file else Cursor(number)):
                    yield replace(piece, rows=self._conformed(piece.rows, columns))
            except pl.exceptions.PolarsError as error:
                raise unreadable(file, error) from None

    def chosen_type(self, column: str) -> pl.DataType | None:
        """What `types` says of a column."""
        return next((TYPES[type] for name, type in self.options.types.items() if plain(name) == plain(column)), None)

    def _settle(self, found: pl.Schema) -> pl.Schema:
        known = spellings(found)
        for name in self.options.types:
            if plain(name) not in known:
                raise flow.FlowError(f'`types` names "{name}", which is not a column{suggest(name, found)}')
        return pl.Schema({name: self.chosen_type(name) or _usable(name, type) for name, type in found.items()})

    def _conformed(self, rows: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        return pl.DataFrame([_as_type(column, self.schema[column.name]) for column in with_columns(rows, columns)])


def widen(schemas: Iterable[pl.Schema]) -> pl.Schema:
    """Every column of each, in a type that holds them all."""
    columns: dict[str, pl.DataType] = {}
    for schema in schemas:
        for name, type in schema.items():
            columns[name] = _wider(columns.get(name, type), type)
    return pl.Schema(columns)


def _wider(one: pl.DataType, other: pl.DataType) -> pl.DataType:
    if one == other or pl.Null in (one, other):
        return other if one == pl.Null else one
    if pl.Boolean in (one, other) or one.is_nested() != other.is_nested():
        return pl.String()
    try:
        return pl.concat([pl.DataFrame(schema={"": type}) for type in (one, other)], how="vertical_relaxed").dtypes[0]
    except pl.exceptions.PolarsError:
        return pl.String()


def _as_type(column: pl.Series, type: pl.DataType) -> pl.Series:
    if type.is_nested() and column.dtype != type:  # a cast cannot add a field to a record
        wide = pl.DataFrame(schema={column.name: type})
        return pl.concat([wide, column.to_frame()], how="vertical_relaxed").to_series()
    return column.cast(type)


def _usable(name: str, type: pl.DataType) -> pl.DataType:
    """Ids have one type everywhere, so that relations from different files can meet."""
    is_id = plain(name) in ("id", "start", "end")
    if is_id and (type == pl.Null or (type.is_integer() and type not in (pl.UInt64, pl.Int128))):
        return pl.Int64()
    return pl.String() if type in (pl.Null, pl.Categorical, pl.Enum) else type


def unreadable(file: Path, error: BaseException) -> flow.FlowError:
    cause = str(error).partition("\n")[0]
    return flow.FlowError(f"{file} cannot be read: {cause}")


def outgrown(place: str, column: str, what: str) -> flow.FlowError:
    """For a value, past the part that was surveyed, that its column's type cannot hold."""
    return flow.FlowError(
        f'{place}: the column "{column}" has {what}, unlike its values at the start of this large input; '
        f'add types = {{"{column}" = "text"}}, or "number" if it is one, and run again'
    )
