"""`read` takes its input a piece at a time, and can go on from the end of any piece."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

PIECE_BYTES = 4_000_000

LineNumbers = Sequence[int] | pl.Series


@dataclass(frozen=True)
class Bookmark:
    """Where a piece starts."""

    file: int = 0
    offset: int = 0
    """Within a file that has no lines, in the format's own unit."""
    line: int = 1


@dataclass(frozen=True)
class Flaw:
    """Something that could not be read."""

    place: str
    reason: str


@dataclass(frozen=True)
class Piece:
    rows: pl.DataFrame
    next: Bookmark
    bytes_done: float
    """How much of the bookmark's file has been read."""
    flaws: Sequence[Flaw] = ()
    lines: LineNumbers = ()
    """For messages about a table: each row's line, or its number."""


def rows_in_piece(sample: pl.DataFrame) -> int:
    """How many rows to fetch from a database next, if they are like these."""
    return min(50_000, 1 + PIECE_BYTES * sample.height // (1 + int(sample.estimated_size()))) if sample.height else 100
