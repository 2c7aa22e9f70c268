"""What a file's name says about its format."""

from pathlib import PurePath
from typing import Literal

from flow.tables import SHEET_SUFFIXES
from operators.files.compression import SUFFIXES

Writable = Literal["csv", "tsv", "jsonl", "parquet", "sqlite", "warc"]
Format = Literal[Writable, "json", "xlsx", "text", "html", "pdf"]

_EXTENSIONS: dict[Format, tuple[str, ...]] = {
    "csv": (".csv",),
    "tsv": (".tsv", ".tab"),
    "jsonl": (".jsonl", ".ndjson"),
    "json": (".json", ".geojson"),
    "xlsx": SHEET_SUFFIXES,
    "parquet": (".parquet", ".pq"),
    "sqlite": (".sqlite", ".sqlite3", ".db"),
    "warc": (".warc", ".wet", ".wat"),
    "text": (".txt", ".text", ".log", ".dat", ".md"),
    "html": (".html", ".htm", ".xhtml"),
    "pdf": (".pdf",),
}
_FORMATS = {extension: format for format, extensions in _EXTENSIONS.items() for extension in extensions}


def format_of(path: PurePath) -> Format | None:
    """By the extension, less that of a compression."""
    inner = PurePath(path.stem) if path.suffix.lower() in SUFFIXES else path
    return _FORMATS.get(inner.suffix.lower())
