"""One stored relation: a Parquet file whose footer says what it is, so that a single rename publishes both."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

import polars as pl
from pydantic import BaseModel, ValidationError

from flow import FlowError

FORMAT = 1
METADATA_KEY = "flow.relation"


class Metadata(BaseModel):
    """Stored as JSON under `METADATA_KEY`."""

    format: int = FORMAT
    kind: Literal["node", "link"]
    flow: str
    """The spec or program that created the relation."""
    version: str
    """Differs each time that the file is written."""
    written: datetime
    rows: int
    """Nodes or links, without the rows that stand for a start with no links."""
    families: dict[str, str]
    """For each column of ids, its family. Relations with the same one are compatible."""
    authors: dict[str, str]
    """For each attribute, the spec or program that added it."""


class _Versioned(BaseModel):
    format: int


@dataclass(frozen=True)
class CatalogEntry:
    name: str
    path: Path
    metadata: Metadata
    columns: pl.Schema

    @classmethod
    def load(cls, path: Path) -> "CatalogEntry":
        try:
            with path.open("rb") as file:  # opened once, as a new version may replace it at any moment
                text = pl.read_parquet_metadata(file)[METADATA_KEY]
                file.seek(0)
                columns = pl.Schema(pl.read_parquet_schema(file))
            if _Versioned.model_validate_json(text).format > FORMAT:
                raise FlowError(f"{path} was written by a newer flow; upgrade to read it")
            return cls(path.stem, path, Metadata.model_validate_json(text), columns)
        except (pl.exceptions.PolarsError, KeyError, ValidationError):
            raise FlowError(
                f"{path} is damaged, or is not a stored relation; delete it, and run the program that made it again"
            ) from None

    @property
    def attributes(self) -> list[str]:
        ids = ("id",) if self.metadata.kind == "node" else ("start", "end")
        return [name for name in self.columns if name not in ids]

    def scan(self) -> pl.LazyFrame:
        """The rows, in order. Call `check_unchanged` after reading them, in case they were replaced meanwhile."""
        return pl.scan_parquet(self.path, glob=False)

    def is_current(self) -> bool:
        return self.path.exists() and CatalogEntry.load(self.path).metadata.version == self.metadata.version

    def check_unchanged(self) -> None:
        if not self.is_current():
            raise FlowError(f'the stored relation "{self.name}" was replaced while it was being read; run this again')

    @property
    def indexes(self) -> Path:
        """The folder of this relation's indexes, with one folder in it for each version."""
        return self.path.parent / "indexes" / self.name

    def index_path(self, attribute: str) -> Path:
        """Where a text index of one attribute belongs, as a file or a folder. Its parent may not exist yet.

        Build it under another name and rename it. It is deleted when the relation is replaced.
        """
        return self.indexes / self.metadata.version / hashlib.sha256(attribute.encode()).hexdigest()[:16]
