"""What a file's name says about its format."""

from pathlib import Path
from typing import Literal

from operators.files.compression import SUFFIXES

Writable = Literal["csv", "tsv", "jsonl", "parquet", "sqlite", "warc"]
Format = Literal[Writable, "text", "html"]

_EXTENSIONS: dict[Format, tuple[str, ...]] = {
    "csv": (".csv",),
    "tsv": (".tsv", ".tab"),
    "jsonl": (".jsonl", ".ndjson"),
    "parquet": (".parquet", ".pq"),
    "sqlite": (".sqlite", ".sqlite3", ".db"),
    "warc": (".warc", ".wet", ".wat"),
    "text": (".txt", ".text", ".log", ".dat", ".md"),
    "html": (".html", ".htm", ".xhtml"),
}
_FORMATS = {extension: format for format, extensions in _EXTENSIONS.items() for extension in extensions}


def format_of(path: Path) -> Format | None:
    """By the extension, less that of a compression."""
    inner = Path(path.stem) if path.suffix.lower() in SUFFIXES else path
    return _FORMATS.get(inner.suffix.lower())
