"""The options of `read`."""

import codecs
from typing import Annotated, Literal

import polars as pl
from pydantic import AfterValidator, Field, PositiveInt

import flow
from operators.files.formats import Format

TYPES = {"text": pl.String(), "integer": pl.Int64(), "number": pl.Float64(), "boolean": pl.Boolean()}


def _known_encoding(name: str) -> str:
    try:
        codecs.decode(b"", name)
        "".encode(name)
    except (LookupError, TypeError):
        raise ValueError(f'"{name}" is not a known encoding; examples are "utf-16-le" and "shift_jis"') from None
    return name


def _separator(text: str) -> str:
    separator = "\t" if text in ("\\t", "tab") else text
    if len(separator) != 1 or not separator.isascii() or separator.isalnum() or separator in '"\r\n':
        raise ValueError('it must be one character, such as ";", "|" or "\\t"')
    return separator


class ReadOptions(flow.Options):
    path: flow.SpecPath
    """A file, a glob or a folder. Files may be compressed with gzip, zstd, bzip2, xz or zip."""
    format: Format | None = None
    """By default, what the extension says."""
    nodes: str | None = None
    """For a file of links: the operator, output or file whose `id` its `start` and `end` refer to."""
    number_rows: bool = False
    """Rows without an `id` are numbered from 1 for operators that ask for one. This adds it for all, `write` too."""
    types: dict[str, Literal["text", "integer", "number", "boolean"]] = Field(default_factory=dict)
    """The types of some columns, as in `{zip = "text"}`. The others are found from their values."""
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    """The encoding of a text file. By default it goes by the byte-order mark, else is UTF-8, else Windows-1252."""
    separator: Annotated[str, AfterValidator(_separator)] | None = None
    """CSV and TSV: the character between values. By default, whichever of comma, semicolon, tab and "|" fits."""
    decimal: Literal[".", ","] | None = None
    """CSV and TSV: the decimal mark. It is needed only where the values leave it in doubt."""
    header: PositiveInt | Annotated[list[str], Field(min_length=1)] | None = None
    """CSV and TSV: the number of the header's line, or the columns' names for a file without a header."""
    quotes: bool = True
    """CSV and TSV: whether double quotes enclose values. With false they are ordinary characters."""
    missing: list[str] = Field(default_factory=list)
    """CSV and TSV: values that stand for no value, as in `["NA", "-"]`. An empty one always does."""
    table: str | None = None
    """SQLite: the table or view, if the file has several."""
