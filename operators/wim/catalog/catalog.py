"""The folder of stored relations that the specs and programs in one folder share.

    entry = Catalog(Path.cwd()).entry("docs")       # or FlowError, with a suggestion
    entry.metadata.kind, entry.columns, entry.scan(), entry.index_path("text")

In a plan, `operators.wim.catalog.stored.stored_entry(shape)` tells whether an input is a stored relation as it stands.
"""

import re
import shutil
from pathlib import Path

from flow import FlowError, suggest
from operators.wim.catalog.entry import CatalogEntry

NAME = re.compile(r"[^\W_][\w.-]{0,59}")


def check_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise ValueError(
            'a stored relation\'s name begins with a letter or digit, and has up to 60 of those, "_", "." and "-"'
        )
    return name


class Catalog:
    def __init__(self, folder: Path) -> None:
        """`folder` is the one that holds the programs."""
        self.folder = folder / ".flow" / "catalog"

    def names(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.parquet") if NAME.fullmatch(path.stem))

    def find(self, name: str) -> CatalogEntry | None:
        return CatalogEntry.load(self.path(name)) if name in self.names() else None

    def entry(self, name: str) -> CatalogEntry:
        if entry := self.find(name):
            return entry
        raise FlowError(self.absence(name))

    def absence(self, name: str) -> str:
        advice = suggest(name, self.names()) or "; a program in this folder stores one with Materialize"
        return f'there is no stored relation "{name}" in {self.folder}{advice}'

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.parquet"

    def nodes_of(self, entry: CatalogEntry, column: str) -> CatalogEntry | None:
        """The stored node relation that a column of ids refers to, unless it has since got new ids."""
        family = entry.metadata.families.get(column, "")
        nodes = self.find(family.partition("@")[0])
        return nodes if nodes and nodes.metadata.families.get("id") == family else None

    def drop(self, name: str) -> None:
        self.path(name).unlink()
        shutil.rmtree(self.folder / "indexes" / name, ignore_errors=True)

    def drop_old_indexes(self, name: str) -> None:
        if (entry := self.find(name)) and entry.indexes.is_dir():
            for version in entry.indexes.iterdir():
                if version.name != entry.metadata.version:
                    shutil.rmtree(version, ignore_errors=True)
