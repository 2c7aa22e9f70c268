"""The part of `read` that differs between tables and pages."""

from collections.abc import Iterator

import polars as pl

import flow
from operators.files.reading.pieces import Bookmark, Piece


class InputReader:
    def __init__(self, operator: flow.Operator) -> None:
        self.operator = operator

    def declare(self, plan: flow.Plan) -> None:
        raise NotImplementedError

    def doubts(self) -> list[str]:
        """What has been decided about the input that the user may not expect."""
        return []

    def pieces(self, start: Bookmark) -> Iterator[Piece]:
        return iter(())

    def emit(self, piece: Piece, first_id: int) -> None:
        """Send on a piece's rows and flaws, and keep what `answer` will need."""
        raise NotImplementedError

    def answer(self) -> None:
        raise NotImplementedError


def numbered(rows: pl.DataFrame, first_id: int) -> pl.DataFrame:
    return rows.with_columns(id=pl.int_range(first_id, first_id + rows.height, dtype=pl.Int64, eager=True))
