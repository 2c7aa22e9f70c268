from collections.abc import Generator
from dataclasses import astuple
from itertools import accumulate
from os.path import relpath
from pathlib import Path

import polars as pl

import flow
from flow import explain
from operators.files.reading.options import ReadOptions
from operators.files.reading.paths import Found, find_files
from operators.files.reading.reader import Reader
from operators.files.reading.source import Cursor, Piece
from operators.files.reading.tables import SOURCES, Tables


class Read(flow.Operator):
    """Reads a file, a glob or a folder as one round, in the order of the files' names.

    CSV, TSV, JSON Lines, Parquet and SQLite give their columns, and text gives a row a line, as `text`. WARC, WET and
    folders of HTML give the outputs of `crawl`. A malformed row goes to `errors`, with its file and line.
    """

    Options = ReadOptions
    options: ReadOptions
    ports = (flow.Port("nodes", required=False, is_option=True),)
    counters = (flow.Counter("skipped", "Captures in an archive that are not pages", by="reason"),)

    def plan(self, plan: flow.Plan) -> None:
        try:
            found = find_files(self.options.path, self.options.format, plan.folder)
            self._reader = self._reader_for(found)
        except (flow.FlowError, OSError) as error:
            plan.refuse(explain(error), "path")
        self._reader.declare(plan)
        self._bytes_before = [0, *accumulate(file.stat().st_size for file in found.files)]
        # An SQLite file's latest changes may lie in its log.
        logs = [Path(f"{file}-wal") for file in found.files if found.format == "sqlite"]
        stats = {file: file.stat() for file in [*found.files, *(log for log in logs if _has_bytes(log))]}
        plan.watch("path", [(relpath(file, found.root), stat.st_size, stat.st_mtime) for file, stat in stats.items()])
        plan.files_read += found.files
        self._pieces: Generator[Piece, None, None] | None = None

    def restore(self) -> None:
        self._cursor = Cursor(*self.state.get("cursor", ()))
        self._rows: int = self.state.get("rows", 0)

    def save(self) -> None:
        self.state.put("cursor", astuple(self._cursor))
        self.state.put("rows", self._rows)

    def start_round(self) -> None:
        self.close()
        self._cursor, self._rows = Cursor(), 0
        for name in ("nodes", "starts", "links", "redirects"):
            self.state.spool(name).clear()

    def take(self, port: str, batch: pl.DataFrame) -> None:
        self.state.spool("nodes").append(batch.select("id"))

    def work(self) -> bool:
        self._pieces = self._pieces or self._reader.pieces(self._cursor)
        piece, total = next(self._pieces, None), self._bytes_before[-1]
        if piece is None:
            self._cursor, self.progress = Cursor(len(self._bytes_before) - 1), (total, total)
            return False
        self._reader.emit(piece, self._rows + 1)
        self._cursor, self._rows = piece.cursor, self._rows + piece.rows.height
        self.progress = (self._bytes_before[piece.cursor.file] + piece.bytes_done, total)
        return True

    def end_round(self) -> None:
        if not self._rows:
            self.log.warning("%s gave no rows", self.options.path)

    def answer(self) -> None:
        self._reader.answer()

    def export(self) -> None:
        raise flow.FlowError(f'"{self.name}" keeps no results; its rows are in {self.options.path}')

    def stop(self) -> None:
        self.close()

    def close(self) -> None:
        self._pieces = None

    def _reader_for(self, found: Found) -> Reader:
        if found.format in SOURCES:
            return Tables(self, SOURCES[found.format](found.files, self.options))
        if self.options.nodes:
            raise flow.FlowError(f'`nodes` is for a table of links; those of these pages are "{self.name}.links"')
        from operators.files.reading.pages import Pages

        return Pages(self, found, self.options.encoding)


def _has_bytes(file: Path) -> bool:
    return file.exists() and file.stat().st_size > 0
