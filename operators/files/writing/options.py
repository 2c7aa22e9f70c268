"""The options of `write`."""

from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, Field

import flow
from operators.files.compression import SUFFIXES
from operators.files.formats import Writable, format_of
from operators.files.writing.command import words

_Arguments = Annotated[list[str], BeforeValidator(words, json_schema_input_type=str | list[str]), Field(min_length=1)]


class WriteOptions(flow.Options):
    path: flow.SpecPath
    """The file, or "-" for standard output. It may hold `{round}` and `{date}`, the day in UTC on which the round
    started. After the extension of a text format or WARC, .gz, .zst, .bz2 or .xz compresses it."""
    format: Writable | None = None
    """By default, what the extension says, and CSV on standard output."""
    columns: flow.Names | None = None
    """The columns to write, in this order. By default, all."""
    keep: Literal["latest", "all"] = "latest"
    """Whether a later round replaces the file, or is added to it under a `round` column."""
    table: str | None = None
    """SQLite: the table. By default it is named after the file."""
    escape_formulas: bool = True
    """CSV and TSV: put an apostrophe before text that a spreadsheet would run as a formula."""
    command: Annotated[_Arguments | None, flow.Tuning] = None
    """A program and its arguments, run in the spec's folder after each round, with the file's path added last. No
    shell is involved."""
    command_timeout: Annotated[flow.Duration, flow.Tuning] = flow.written("1h")
    """How long `command` may take."""


def output_format(path: Path, chosen: Writable | None = None) -> Writable:
    named = [format for format in get_args(Writable) if format == (chosen or format_of(path))]
    if not named:
        choices = ", ".join(f".{format}" for format in get_args(Writable))
        raise flow.FlowError(f"the name {path.name} does not tell a format that can be written; end it in {choices}")
    format: Writable = named[0]
    if format in ("parquet", "sqlite") and path.suffix.lower() in SUFFIXES:
        raise flow.FlowError(f"a {format} file cannot be compressed as a whole; remove {path.suffix} from the path")
    return format
