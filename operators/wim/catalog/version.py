"""A relation on its way into the catalog. Each Materialize makes one version of it, and the last is published."""

import hashlib
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

import flow
from operators.wim.catalog.catalog import Catalog
from operators.wim.catalog.entry import METADATA_KEY, CatalogEntry, Metadata
from operators.wim.relations.family import NAMELESS, Family
from operators.wim.relations.relation import Kind

_BYTES_A_ROW_GROUP = 4_000_000
"""A row group is written and read whole, so one of long texts must have few rows."""


@dataclass(frozen=True)
class Ancestor:
    """The tuples that a new relation's rows came from, so that more attributes can follow from them."""

    families: list[Family]
    columns: list[str]
    """The hidden columns that hold their ids."""


@dataclass
class RelationVersion:
    relation: str
    kind: Kind
    creator: str
    families: dict[str, str]
    authors: dict[str, str]
    source: Ancestor | None = None
    base: CatalogEntry | None = None
    """The stored relation that it adds to, unless it is new."""
    added: frozenset[str] = frozenset()
    """The attributes that this run gives it."""
    may_overwrite: bool = False
    origin: str = ""
    """The output that has its rows."""
    successor: str | None = field(default=None, init=False)
    """The operator that makes the next version. It is known once the whole flow is planned."""

    @classmethod
    def of(cls, entry: CatalogEntry) -> "RelationVersion":
        stored = entry.metadata
        return cls(entry.name, stored.kind, stored.flow, stored.families, stored.authors, base=entry)

    def write(self, spools: Sequence[flow.Spool], schema: pl.Schema, path: Path, round: flow.Round) -> None:
        """Write the file that is to be published."""
        rows = pl.concat([spool.scan() for spool in spools if spool] or [pl.LazyFrame(schema=schema)])
        count = rows.select(pl.col("id" if self.kind == "node" else "end").count()).collect().item()
        group = sum(map(len, spools)) * _BYTES_A_ROW_GROUP // (sum(spool.bytes for spool in spools) + 1) + 1
        stamp = hashlib.sha256(f"{self.creator} {round.started}".encode()).hexdigest()[:12]
        metadata = Metadata(
            kind=self.kind,
            flow=self.creator,
            version=uuid.uuid4().hex,
            written=datetime.now(UTC).replace(microsecond=0),
            rows=count,
            families={column: _lasting(name, stamp) for column, name in self.families.items()},
            authors=self.authors,
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        footer = {METADATA_KEY: metadata.model_dump_json()}
        rows.sink_parquet(path, compression="lz4", row_group_size=group, metadata=footer)

    def obstacle(self, catalog: Catalog, last_published: str | None = None) -> str | None:
        """Why publishing would destroy the work of another flow, if it would."""
        if self.base:
            present = catalog.find(self.relation)
            if not present or present.metadata.version not in (self.base.metadata.version, last_published):
                return f'the stored relation "{self.relation}" has changed since this flow read it; run this again'
            return None
        present = None if self.may_overwrite else catalog.find(self.relation)
        if present and (owner := present.metadata.flow) != self.creator:
            return f'"{self.relation}" is already stored, by "{owner}"; choose another name, or ask to overwrite it'
        return None


def new_family(relation: str) -> Family:
    """The family of a node relation that this flow creates. The round that stores it completes the name."""
    return Family(f"{relation}@")


def _lasting(family: str, stamp: str) -> str:
    """A family's name for later programs, to which the nodes of a temporary relation are unknown."""
    if "@" not in family:
        return f"{NAMELESS}{family.removeprefix(NAMELESS)}@{stamp}"
    return family + stamp if family.endswith("@") else family
