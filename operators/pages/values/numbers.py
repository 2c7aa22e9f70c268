"""The number or the price in a text. Each function raises ValueError, with a cause that can follow the text."""

import re
from decimal import Decimal

from operators.pages.values.locales import Conventions

_NUMBER = re.compile(
    r"""(?: \d{1,3} (?:[\ '’]\d{3})+ (?!\d) (?:[.,]\d+)?
          | \d+ (?:[.,]\d+)* (?:[eE][+-]?\d{1,3}\b)?
          | (?<![\w.]) \.\d+ )""",
    re.VERBOSE,
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([.,])\d{2,3})*(?<=\d{3})")
_MINUS = re.compile(r"(?:^|[^\w\s]|\s)-(?:[^\w\s]\s?)?$")
_MULTIPLIER = re.compile(
    r"[kKMB]\b|\s?(?:[¼-¾⅐-⅞万萬億亿千]|(?i:bn|mn|mio|mrd|thousand|(?:m|b|tr)illi\w+|lakhs?|crores?|тыс|млн|млрд)\b)"
)
_CURRENCY_AS_MARK = re.compile(r"(?<=\d) ?€ ?(\d\d)(?![\d%.,])(?! ?[€%])")
_FREE = re.compile(r"\W*(?:free|gratis|gratuit[eo]?|kostenlos|бесплатно|無料|免费)\W*", re.IGNORECASE)
_IN_THOUSANDTHS = re.compile(r"\b(?:KWD|KD|BHD|BD|OMR|JOD|JD|TND|DT|LYD|IQD)\b")
_MARKS = str.maketrans({"−": "-", "–": "-", "٫": ".", "٬": ",", "，": ",", "．": "."})
_LONGEST = 1000


def read_integer(text: str, conventions: Conventions) -> int:
    text = _tidy(text)
    found = _only(list(_NUMBER.finditer(text)), "number")
    value = _value(found, conventions.decimal_mark, is_whole_likely=True)
    if value != value.to_integral_value():
        raise ValueError("is not a whole number")
    if abs(value) >= 2**63:
        raise ValueError("is too large for an integer")
    return int(value)


def read_number(text: str, conventions: Conventions) -> float:
    found = _only(list(_NUMBER.finditer(_tidy(text))), "number")
    return _float(_value(found, conventions.decimal_mark, is_whole_likely=False))


def read_price(text: str, conventions: Conventions) -> float:
    """Of several numbers, as in "2 for $5 (-10%)", the one beside a currency counts."""
    if _FREE.fullmatch(text):
        return 0.0
    text = _CURRENCY_AS_MARK.sub(r",\1 €", _tidy(text)) if text.count("€") == 1 else _tidy(text)
    amounts = [found for found in _NUMBER.finditer(text) if not text[found.end() :].lstrip().startswith("%")]
    currency = currency_in(text) or ""
    beside = [found for found in amounts if currency and _follows(found, currency)]
    beside = beside or [found for found in amounts if currency and text[found.end() :].lstrip().startswith(currency)]
    if currency and (text.count(currency) > 1 or re.search(r"\d\W{0,3}(?:-|\bto\b)\s?\d", text)):
        beside = amounts
    found = _only(beside or amounts, "price")
    if _IN_THOUSANDTHS.search(text):
        return _float(_value(found, conventions.decimal_mark, is_whole_likely=False))
    mark = _mark_by_currency(found, currency)
    if mark and mark not in found[0]:
        return _float(_value(found, mark, is_whole_likely=True))
    is_whole_likely = not mark and bool(currency or "," in found[0])
    return _float(_value(found, None if is_whole_likely else conventions.decimal_mark, is_whole_likely))


def currency_in(text: str) -> str | None:
    """The symbol or code as it is written."""
    from price_parser import Price

    return Price.fromstring(text).currency


def _mark_by_currency(found: re.Match[str], currency: str) -> str | None:
    """Fuel is priced as "$3.499" or "1,799 €", and a piano as "$3,499" or "1.799 €"."""
    if currency in ("$", "£", "US$", "USD", "GBP"):
        return "."
    return "," if currency in ("€", "EUR") and not _follows(found, currency) else None


def _follows(found: re.Match[str], currency: str) -> bool:
    return found.string[: found.start()].rstrip(" -").endswith(currency)


def _tidy(text: str) -> str:
    if len(text) > _LONGEST:
        raise ValueError("is too long to be one value")
    return " ".join(text.translate(_MARKS).split())


def _only(found: list[re.Match[str]], kind: str) -> re.Match[str]:
    if not found:
        raise ValueError(f"has no {kind}")
    if len({each[0] for each in found}) > 1:
        raise ValueError(f"has more than one {kind}; pick one with `regex` or a narrower selector")
    return found[0]


def _value(found: re.Match[str], decimal_mark: str | None, is_whole_likely: bool) -> Decimal:
    from price_parser.parser import parse_number

    if _MULTIPLIER.match(found.string, found.end()):
        raise ValueError("has a number that is not written out in digits")
    written = "".join(str(int(each)) if each.isdecimal() else each for each in re.sub("['’]", " ", found[0]))
    digits, _, exponent = written.lower().partition("e")
    value = parse_number(digits, _decimal_mark(digits, decimal_mark, is_whole_likely))
    if value is None:
        raise ValueError("is not a number")
    value = Decimal(f"{value}e{exponent}") if exponent else value
    return value.copy_negate() if _MINUS.search(found.string[: found.start()]) else value


def _decimal_mark(digits: str, usual: str | None, is_whole_likely: bool) -> str:
    """The digits settle it, unless they have one mark with three digits after it."""
    marks: list[str] = re.findall("[.,]", digits)
    if not marks:
        return "."
    last, other = marks[-1], "." if marks[-1] == "," else ","
    if len(marks) > 1:
        grouped, mark = (digits, other) if other not in marks else (digits.rpartition(last)[0], last)
        if mark in grouped or not _GROUPED.fullmatch(grouped):
            raise ValueError("is not a number")
        return mark
    if not _GROUPED.fullmatch(digits):
        return last
    if usual in (".", ",") and not (is_whole_likely and digits.endswith("000")):
        return usual
    if is_whole_likely:
        return other
    raise ValueError(f"could be {digits.replace(last, '')} or {digits.replace(last, '.')}; give the field a `locale`")


def _float(value: Decimal) -> float:
    """A float that was printed with 17 digits is still that float."""
    number = float(value)
    if Decimal(repr(number)) != value and Decimal(f"{number:.17g}") != value:
        raise ValueError("has more digits than a number can keep; leave it as text")
    return number
