"""A text file of any size, a block of whole lines at a time."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import flow
from flow import decode
from operators.files.compression import DAMAGE, Unpacked, unpack
from operators.files.reading.source import PIECE_BYTES, SURVEY_BYTES, Cursor

LONGEST_ROW = 50_000_000
"""In characters."""

_CHUNK = 1 << 18


class Text:
    """`block` holds the lines from the cursor on, each ending in a line feed. The cursor counts characters."""

    def __init__(self, path: Path, file: Unpacked, encoding: str, cursor: Cursor) -> None:
        self.path = path
        self.cursor = cursor
        self.block = ""
        self.is_over = False
        """Nothing follows the block."""
        self.position = file.position
        self._stream = io.TextIOWrapper(file.stream, encoding)
        if (first := self._stream.read(1)) != "\ufeff":
            self.block = first
        self._skip(cursor.offset)

    def extend(self, size: int = PIECE_BYTES) -> bool:
        """Add about so many characters to the block. Returns whether there is anything in it."""
        more = self._stream.read(max(size, len(self.block)))  # a block that holds no whole row doubles
        rest = self._stream.readline(LONGEST_ROW)
        self.is_over = not rest.endswith("\n")
        self.block += more + rest
        if len(rest) == LONGEST_ROW:
            line = self.cursor.line + self.block.count("\n")
            raise flow.FlowError(f"{self.path}:{line}: the line is longer than {LONGEST_ROW:,} characters; split it")
        if self.is_over and self.block and not self.block.endswith("\n"):
            self.block += "\n"
        return bool(self.block)

    def advance(self, size: int | None = None, lines: int | None = None) -> None:
        """Move the cursor past the start of the block, or all of it. Give its `lines` if they are known."""
        size = len(self.block) if size is None else size
        lines = self.block.count("\n", 0, size) if lines is None else lines
        self.cursor = replace(self.cursor, offset=self.cursor.offset + size, line=self.cursor.line + lines)
        self.block = self.block[size:]

    def _skip(self, size: int) -> None:
        if size:
            size, self.block = size - len(self.block), ""
        while size and (skipped := self._stream.read(min(size, PIECE_BYTES))):
            size -= len(skipped)


@contextmanager
def open_text(
    path: Path, encoding: str | None, cursor: Cursor | None = None, size: int = SURVEY_BYTES
) -> Iterator[Text]:
    """Without an `encoding`, it is found from about the first `size` bytes."""
    try:
        encoding = encoding or _encoding_of(path, size + 2 * PIECE_BYTES)
        with unpack(path) as file:
            yield Text(path, file, encoding, cursor or Cursor())
    except UnicodeError:
        raise flow.FlowError(
            f'{path} is not all in {encoding}; set `encoding` to the one it has, such as "windows-1252"'
        ) from None
    except DAMAGE as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise flow.FlowError(f"{path} is damaged or cut off: {error}") from None


def _encoding_of(path: Path, size: int) -> str:
    """ASCII says nothing about the encoding, so the sample is the first chunk with anything else in it."""
    with unpack(path) as file:
        while chunk := file.stream.read(_CHUNK) + file.stream.readline(LONGEST_ROW):
            if not chunk.isascii() or b"\0" in chunk[:2] or (size := size - len(chunk)) <= 0:
                break
    if b"\0" in chunk[:2] and not chunk.startswith(b"\0\0\xfe\xff"):
        raise flow.FlowError(f'{path} is not text, or is UTF-16 without its mark; then set encoding = "utf-16-le"')
    # The padding completes a line feed of UTF-16 or UTF-32.
    return decode(chunk + b"\0" * (4 - len(chunk) % 4)).original_encoding or "utf-8"
