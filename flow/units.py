"""Durations and sizes, as users write and read them."""

import re

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_SPELLED = {"millisecond": "ms", "sec": "s", "second": "s", "min": "m", "minute": "m"}
_SPELLED |= {"hr": "h", "hour": "h", "day": "d", "week": "w"}
_BYTES = {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "tb": 10**12}
_BYTES |= {"kib": 2**10, "mib": 2**20, "gib": 2**30, "tib": 2**40}
_QUANTITY = r"(\d+(?:\.\d*)?|\.\d+) *([a-z]+) *"


def parse_duration(value: object) -> float:
    """Seconds, from text such as "250ms" or "1h30m". Only zero needs no unit."""
    text = str(value).strip().lower()
    if text in ("0", "0.0"):
        return 0.0
    if re.fullmatch(f"(?:{_QUANTITY})+", text):
        parts = [(n, _SPELLED.get(unit.removesuffix("s"), unit)) for n, unit in re.findall(_QUANTITY, text)]
        if all(unit in _SECONDS for _, unit in parts):
            return sum(float(number) * _SECONDS[unit] for number, unit in parts)
    raise ValueError('expected a duration with its unit, such as "500ms", "10s", "5m", "6h" or "7d"')


def parse_size(value: object) -> int:
    """Bytes, from text such as "10MB" or "2GiB"."""
    match = re.fullmatch(_QUANTITY, str(value).strip().lower())
    if not match or match[2] not in _BYTES:
        raise ValueError('expected a size with its unit, such as "500kB", "10MB" or "2GiB"')
    return round(float(match[1]) * _BYTES[match[2]])


def format_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, hours = int(seconds // 60), int(seconds // 3600)
    if hours >= 24:
        return f"{hours // 24}d{hours % 24:02}h"
    return f"{hours}h{minutes % 60:02}m" if hours else f"{minutes}m{int(seconds % 60):02}s"


def format_size(size: float) -> str:
    for unit in ("TB", "GB", "MB", "kB"):
        if size >= _BYTES[unit.lower()]:
            return f"{size / _BYTES[unit.lower()]:.1f}{unit}"
    return f"{size:.0f}B"
