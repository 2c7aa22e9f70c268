"""What was read from an answer, and the bytes in which that travels and is stored."""

import hashlib
import threading
from dataclasses import dataclass, field

import zstandard
from pydantic_core import from_json, to_json

from crawler.fetching.lease import Recipe


@dataclass(slots=True)
class Summary:
    """Its fields' names are part of the stored format."""

    status: int
    urls: list[str]
    """Every link, the entries of a listing, or a redirect's target."""
    anchors: list[str] | None = None
    followed: list[str] | None = None
    """Those of `urls` that may be crawled, unless all may."""
    skipped: dict[str, int] = field(default_factory=dict)
    """How many links were left out, by reason."""
    headers: str = ""
    content_type: str | None = None
    title: str | None = None
    text: bytes = b""
    """In UTF-8, as it is hashed, stored and put into a frame."""
    follow: str | None = None
    obeyed: bool = True
    problem: str | None = None

    @property
    def digest(self) -> str:
        return hashlib.sha256(f"{self.title}\n".encode() + self.text).hexdigest()[:24]

    def suits(self, recipe: Recipe) -> bool:
        has_anchors = self.anchors is not None or not self.urls
        return (self.follow, self.obeyed) == (recipe.follow, recipe.obey) and (has_anchors or not recipe.anchors)

    def pack(self) -> bytes:
        """A line of JSON and then the text, compressed."""
        fields = {name: getattr(self, name) for name in self.__slots__ if name != "text"}
        return compress(to_json(fields) + b"\n" + self.text)

    @classmethod
    def unpack(cls, packed: bytes) -> "Summary":
        fields, _, text = decompress(packed).partition(b"\n")
        return cls(**from_json(fields, cache_strings="keys"), text=text)


class _Codecs(threading.local):
    """Making a context costs as much as using it on a small page, and threads cannot share one."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=-1)
        self.decompressor = zstandard.ZstdDecompressor()


_codecs = _Codecs()


def compress(data: bytes) -> bytes:
    return _codecs.compressor.compress(data)


def decompress(data: bytes) -> bytes:
    return _codecs.decompressor.decompress(data)
