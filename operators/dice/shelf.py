"""Blocks on disk. Each is one segment, written once, whose parts can be read apart."""

import io
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import polars as pl

import flow
from operators.dice.arrays import Ids, Ints
from operators.dice.block import Block
from operators.dice.indexing import Indexed


class _Part(IntEnum):
    WORDS = 0
    STARTS = 1
    PLACES = 2
    SPELLINGS = 3
    PAGES = 4


@dataclass(frozen=True)
class Shelved:
    """A block with its spellings and its pages' keys and URLs, in a segment or else in memory."""

    source: flow.Segment | bytes
    offsets: list[int]
    width: int

    @classmethod
    def of(cls, indexed: Indexed, segment: flow.Segment | None = None) -> "Shelved":
        block = indexed.block
        parts = [
            block.words.astype("<u8").tobytes(),
            block.starts.astype("<u4").tobytes(),
            block.places.astype(_place_type(block.width)).tobytes(),
            _arrow(indexed.spellings.to_frame("word")),
            _arrow(indexed.pages),
        ]
        data = b"".join(parts)
        if segment is not None:
            segment.append(data)
        return cls(segment or data, np.cumsum([0, *map(len, parts)]).tolist(), block.width)

    def vocabulary(self) -> tuple[Ids, Ints]:
        """Its words, and where each one's places start."""
        starts = np.frombuffer(self._read(_Part.STARTS), "<u4").astype(np.int64)
        return np.frombuffer(self._read(_Part.WORDS), "<u8"), starts

    def block(self) -> Block:
        places = np.frombuffer(self._read(_Part.PLACES), _place_type(self.width))
        return Block(*self.vocabulary(), places, self.width, self.width)

    def spellings(self) -> pl.Series:
        return pl.read_ipc(self._read(_Part.SPELLINGS))["word"]

    def pages(self) -> pl.DataFrame:
        return pl.read_ipc(self._read(_Part.PAGES))

    def whole(self) -> Indexed:
        return Indexed(self.block(), self.spellings(), self.pages())

    @property
    def postings(self) -> int:
        size = self.offsets[_Part.PLACES + 1] - self.offsets[_Part.PLACES]
        return size // np.dtype(_place_type(self.width)).itemsize

    def _read(self, part: _Part) -> bytes:
        start, end = self.offsets[part : part + 2]
        return self.source[start:end] if isinstance(self.source, bytes) else self.source.read(start, end - start)


def _place_type(width: int) -> str:
    return "<u2" if width <= 1 << 16 else "<u4"


def _arrow(rows: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    rows.write_ipc(buffer, compression="lz4", compat_level=pl.CompatLevel.oldest())
    return buffer.getvalue()
