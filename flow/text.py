"""Text files as people save them."""

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from pathlib import Path

from flow.errors import FlowError

_NEAR_NON_ASCII = re.compile(rb"(?:[\x00-\x7f]{0,8}+[\x80-\xff])+[\x00-\x7f]{0,8}")
_IN_USE = (
    *("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874", "koi8-r"),
    *("cp932", "euc-jp", "cp949", "gb18030", "big5"),
)
_ODDS = {"Windows-1252": 1.4}
"""It is far commoner than its neighbours, from which a few accented letters hardly tell it apart."""


def encoding_of(data: bytes) -> str:
    """By the byte-order mark, else UTF-8, else the likeliest of the encodings that systems save text in.

    A stray byte does not outvote sound UTF-8. So decoding can fail, which is better than garbling all the other lines.
    """
    sound = data.decode(errors="ignore").encode()
    is_wide = b"\0" in data[:4] or data.startswith((BOM_UTF16_LE, BOM_UTF16_BE))
    if not is_wide and 2 * _beyond_ascii(sound) >= _beyond_ascii(data):
        return "utf-8"
    from chardet import detect_all

    # ASCII at any distance only drowns the evidence, and a <meta charset> in a table is only data.
    sample = data if is_wide else b"".join(_NEAR_NON_ASCII.findall(data)).replace(b"<", b" ")
    guesses = detect_all(sample, ignore_threshold=True, include_encodings=_IN_USE)
    best = max(guesses, key=lambda guess: guess["confidence"] * _ODDS.get(guess["encoding"] or "", 1))
    return best["encoding"] or "utf-8"


def read_text(path: Path) -> str:
    """The whole of a small file, with every line end as a line feed. Raises `FlowError` if it is not text."""
    data = path.read_bytes()
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise FlowError(f"{path}:{line}: this line has another encoding than the rest; save it as UTF-8") from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _beyond_ascii(data: bytes) -> int:
    return len(data.translate(None, bytes(range(128))))
