"""What every format of table offers: its columns before the run, and its rows from any bookmark during it."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

import polars as pl

import flow
from operators.files.reading.options import ReadOptions
from operators.files.reading.pieces import Bookmark, Piece

MOST_COLUMNS = 5_000

ColumnTypes = Mapping[str, pl.DataType]


class TableFile:
    def __init__(self, file: flow.SourceFile, options: ReadOptions) -> None:
        self.file = file
        self.options = options
        self.decimal: str = options.decimal or "."
        """The decimal mark of numbers that it holds as text."""
        self.typed: list[tuple[str, str]] = []
        """The cells of its header, each with the name of its column."""
        self.decimals: dict[str, tuple[set[int], bool]] = {}
        """For fractions written as text: how many digits follow the point, and whether one is like 3.10."""
        self.doubts: list[str] = []
        """What was decided about it that the user may not expect."""

    def survey(self) -> None:
        """Look through all of it, to find its columns."""
        raise NotImplementedError

    def columns(self) -> ColumnTypes:
        """Each in a type that loses nothing. A column without values has the type Null."""
        raise NotImplementedError

    def read(self, types: ColumnTypes, start: Bookmark) -> Iterator[Piece]:
        """Some of its columns. Each is asked for in its own type, or as text."""
        raise NotImplementedError

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """The file itself, or a temporary copy if it is on another machine."""
        if self.file.path:
            yield self.file.path
            return
        with NamedTemporaryFile(prefix="flow-") as copy:
            with self.file.open() as stream:
                shutil.copyfileobj(stream, copy)
            copy.flush()
            yield Path(copy.name)

    def unreadable(self, error: BaseException) -> flow.FlowError:
        cause = str(error).partition("\n")[0]
        return flow.FlowError(f"{self.file.name} cannot be read: {cause}")

    def changed(self) -> flow.FlowError:
        return flow.FlowError(f"{self.file.name} was changed while it was being read; run the flow again")
