"""Plain values as compressed CBOR, which is how results are kept between rounds. Workers import this."""

import zlib
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import cbor2

_SCALARS = {str, int, float, bool, bytes, type(None), date, Decimal}


class Packed(bytes):
    def unpack(self) -> Any:
        return cbor2.loads(zlib.decompress(self))


def pack(value: object) -> Packed | None:
    """None unless the value would come back the same, but for tuples, which come back as lists."""
    try:
        return Packed(zlib.compress(cbor2.dumps(value), 1)) if _is_plain(value) else None
    except (RecursionError, UnicodeError, cbor2.CBORError):
        return None


def call_and_pack(function: Callable[[Any], Any], item: object) -> object:
    result = function(item)
    return pack(result) or result


def _is_plain(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    if isinstance(value, dict):
        return all(type(key) is str and _is_plain(item) for key, item in value.items())
    return type(value) in _SCALARS or (type(value) is datetime and value.tzname() == "UTC")
