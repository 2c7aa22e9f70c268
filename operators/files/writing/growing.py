"""Text and WARC: files that grow as rows come."""

import logging
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import polars as pl

import flow
from operators.files.compression import SUFFIXES
from operators.files.ownership import keep_copy
from operators.files.writing.destination import Destination, Placement, beside
from operators.files.writing.encoders import Encoder, Warc

_CHUNK = 4_000_000


class _Encoded(Destination):
    def __init__(self, placement: Placement, state: flow.State, log: logging.Logger, encoder: Encoder) -> None:
        super().__init__(placement, state, log)
        self.encoder = encoder

    def header(self) -> bytes:
        """An input whose columns are not known in advance has had them noted by now."""
        return self.encoder.header(self.state.get("header") or self.placement.schema.names())

    def first_header(self) -> bytes:
        """A header may be written before any row has come, and rows that come later must then fit it."""
        self.state.put("header", self.state.get("header") or self.placement.schema.names())
        return self.header()


class Replacing(_Encoded):
    """A first round grows in the target itself if that is free. Any other grows beside it, and is renamed over it."""

    def add(self, rows: pl.DataFrame) -> None:
        self._segment().append(self.encoder.encode(rows))

    def finish(self) -> None:
        self._segment()

    def commit(self) -> Path:
        file = self._segment().path
        self.state.put("growing", None)
        if file != self.target:
            return self.publish(file)
        self.state.release(file)
        return file

    def stop(self) -> None:
        if self.may_show_unfinished and self.placement.schema:
            self._segment()

    def _segment(self) -> flow.Segment:
        """Begun only when there is something to write, so a round that fails at once leaves no file."""
        if growing := self.state.get("growing"):
            return self.state.output(beside(self.target) if growing.endswith(".flow-part") else self.target)
        file = self.target if self.may_show_unfinished else beside(self.target)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(b"")
        self.sign_unfinished(file)
        self.state.output(file).append(self.first_header())
        self.state.put("growing", os.path.relpath(file, self.placement.folder))
        return self.state.output(file)


class Appending(_Encoded):
    """A later round under `keep = "all"` waits in the state, and is added once it is committed.

    The file is the user's between rounds, so it is never cut back: after a kill, the part already added is skipped.
    """

    def start(self) -> None:
        check_header(self.target, self.state.get("header") or self.placement.schema.names(), self.encoder)

    def add(self, rows: pl.DataFrame) -> None:
        self.state.segment("round").append(self.encoder.encode(rows))

    def commit(self) -> None:
        self.start()
        self.target.parent.mkdir(parents=True, exist_ok=True)
        with self.target.open("a+b") as file:
            file.write(self._opening(file))
            self.state.put("offset", file.tell())

    def after_commit(self) -> None:
        segment, offset = self.state.segment("round"), self.state.get("offset", 0)
        with self.target.open("a+b") as file:
            is_intact = file.tell() >= offset
            file.seek(offset)
            for chunk in chunks_of(segment):
                there = file.read(len(chunk))
                if not (is_intact and chunk.startswith(there)):
                    self._write_apart(segment)
                    return
                file.write(chunk[len(there) :])
            file.flush()
            os.fsync(file.fileno())

    def _opening(self, file: BinaryIO) -> bytes:
        """A header for a new file, and a line end for one that an editor saved without its last."""
        if not file.tell():
            return self.header()
        if isinstance(self.encoder, Warc) or self.target.suffix.lower() in SUFFIXES:
            return b""
        file.seek(-1, os.SEEK_END)
        return b"" if file.read(1) == b"\n" else b"\n"

    def _write_apart(self, segment: flow.Segment) -> None:
        apart = self.target.with_name(f"round-{self.round.signature.round}-{self.target.name}")
        if apart.exists():
            self.log.warning("%s", keep_copy(apart))
            apart.unlink()
        with apart.open("wb") as file, segment.path.open("rb") as rows:
            file.write(self.header())
            shutil.copyfileobj(rows, file)
        self.log.warning("%s was changed while a round was being added; that round is in %s", self.target, apart.name)


class Printing(_Encoded):
    """Standard output. It cannot be cut back, so rows since the last checkpoint come again after a kill."""

    has_header = False

    def add(self, rows: pl.DataFrame) -> None:
        self.finish()
        _print(self.encoder.encode(rows))

    def finish(self) -> None:
        if not self.has_header and (header := self.first_header()):
            _print(header)
            self.has_header = True


def _print(data: bytes) -> None:
    try:
        if buffer := getattr(sys.stdout, "buffer", None):
            buffer.write(data)
        else:  # a notebook
            sys.stdout.write(data.decode(errors="replace"))
        sys.stdout.flush()
    except BrokenPipeError:
        # Python would try to flush it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise flow.FlowError("the program that reads standard output has closed it") from None


def check_header(history: Path, columns: Sequence[str], encoder: Encoder) -> None:
    if history.exists() and history.stat().st_size and not encoder.can_add_to(history, columns):
        raise flow.FlowError(
            f'{history} no longer starts with the header {",".join(columns)}, so keep = "all" cannot add to it; '
            "put that header back, or move the file away"
        )


def chunks_of(segment: flow.Segment) -> Iterator[bytes]:
    return (segment.read(start, min(_CHUNK, segment.size - start)) for start in range(0, segment.size, _CHUNK))
