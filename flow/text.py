"""Text files as people save them."""

from pathlib import Path

from bs4.dammit import UnicodeDammit


def decode(data: bytes) -> UnicodeDammit:
    """Decode by the byte-order mark, else as UTF-8, else as Windows-1252."""
    return UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])


def read_text(path: Path) -> str:
    """The whole of a small file, with every line end as a line feed."""
    data = path.read_bytes()
    text = decode(data).unicode_markup if data else ""
    return (text or "").replace("\r\n", "\n").replace("\r", "\n")
