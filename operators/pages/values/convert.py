"""A value of a field, turned into the field's type."""

import json
import re
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from typing import Any, Literal

from operators.pages.values.dates import read_date
from operators.pages.values.locales import Conventions
from operators.pages.values.numbers import read_integer, read_number, read_price

ValueType = Literal["text", "integer", "number", "price", "date", "boolean"]

_TRUE = re.compile("true|t|yes|y|on|1|[✓✔✅]|ja|oui|s[iíì]|sim|tak|да|はい|是|in stock|available")
_FALSE = re.compile(
    "false|f|no|n|off|0|[✗✘❌]|nein|non|nee|nej|não|nie|нет|いいえ|否|out of stock|sold out|unavailable"
)
_PLAIN_DECIMAL = re.compile(r"-?\d+\.\d+(?:[eE][+-]?\d+)?")


def convert(value: Any, type: ValueType, conventions: Conventions, is_json: bool = False) -> Any:
    """Raises ValueError. An empty text is no value. In JSON, digits with one point are a decimal in any country."""
    text = as_text(value)
    if type == "text" or not text.strip():
        return text if type == "text" else None
    try:
        if isinstance(value, list | dict):
            raise ValueError("is not a single value")
        if is_json and type != "date" and _PLAIN_DECIMAL.fullmatch(text):
            exact = Decimal(text)
            is_whole = exact == exact.to_integral_value() and abs(exact) < 2**63
            return _READERS[type](str(int(exact)) if is_whole else text, Conventions(decimal_mark="."))
        return _READERS[type](text, conventions)
    except ValueError as error:
        shown = " ".join(text[:80].split())
        raise ValueError(f'"{shown}{"…" * (len(text) > 80)}" {error}') from None


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    if isinstance(value, str | Decimal | date):
        return str(value)
    if isinstance(value, list):
        return f"[{','.join(map(_as_json, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{_as_json(key)}:{_as_json(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value)


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else as_text(value)


def _read_boolean(text: str, conventions: Conventions) -> bool:
    word = " ".join(text.casefold().split()).strip(".!\ufe0f")
    if not (_TRUE.fullmatch(word) or _FALSE.fullmatch(word)):
        raise ValueError("is neither yes nor no")
    return bool(_TRUE.fullmatch(word))


_READERS: dict[str, Callable[[str, Conventions], Any]] = {
    "integer": read_integer,
    "number": read_number,
    "price": read_price,
    "date": read_date,
    "boolean": _read_boolean,
}
