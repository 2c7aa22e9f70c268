"""Where `read` gets its input when `path` is a URL.

A package registers a subclass of `FileSource` or `DatabaseSource` under the entry-point group "flow.sources", named
after the URL scheme. Both raise `FlowError` for a mistake in the spec, and `Unavailable` for what may pass.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class SourceFile:
    name: str
    """Its URL or path. It is shown to the user, and its extension tells the format."""
    size: int
    modified: float
    """Seconds since the epoch."""
    open: Callable[[], BufferedReader]
    """Gives a stream that can seek, with the file's name as its `name`. It may be called several times."""
    path: Path | None = None
    """Where it is, if it is on this machine."""


class FileSource:
    """A store of files, such as S3. `read` matches globs, and reads every format from it."""

    requires: ClassVar[tuple[str, str] | None] = None
    """The module that it needs, and the extra of flow that installs that."""

    def find(self, url: str) -> list[SourceFile]:
        """The file at this URL if there is one, or else all the files under it, to any depth."""
        raise NotImplementedError


class DatabaseSource:
    """A database. Its rows are fetched in one go and held on disk, so that a round is one snapshot."""

    requires: ClassVar[tuple[str, str] | None] = None
    """The module that it needs, and the extra of flow that installs that."""

    def __init__(self, url: str, table: str | None, query: str | None) -> None:
        self.url, self.table, self.query = url, table, query

    def columns(self) -> "pl.Schema":
        """Called when the spec is checked."""
        raise NotImplementedError

    def batches(self, columns: Sequence[str]) -> "Iterator[pl.DataFrame]":
        """All the rows, some megabytes at a time. After a kill this is called again, and they start afresh."""
        raise NotImplementedError
