"""The date in a text."""

import re
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import Any

from operators.pages.values.locales import Conventions

_YEAR_FIRST = re.compile(r"(?<!\d)(\d{4})(?:[-/.]|\s?[年년]\s?)(\d\d?)(?:[-/.]|\s?[月월]\s?)(\d\d?)(?!\d)")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:T.*)?")
_IN_DIGITS = re.compile(r"(?<![\d:])\d\d?([-/. ]) ?\d\d?\1 ?(\d{4}|\d\d)(?![\d:])")
_YEAR = re.compile(r"(?<![\d+-])(?:1[5-9]|2[01])\d\d(?!\d)")
_RANGE = re.compile(
    r"(?<![\d:])\d\d?(?:st|nd|rd|th|\.)?\s?(?:[–—&]|\bto\b|\band\b)\s?\w|(?<![\w:/.-])\d\d? ?- ?\d\d?[ ,]"
)
_SETTINGS: dict[str, Any] = {
    "STRICT_PARSING": True,
    "PARSERS": ["absolute-time"],  # "yesterday" would depend on when the page is read
    "IGNORE_SURROUNDING_TEXT": True,
}
_LONGEST = 200


@lru_cache(maxsize=4096)
def read_date(text: str, conventions: Conventions) -> date:
    """The day as it is written, whatever the time zone. Raises ValueError, with a cause that can follow the text."""
    text = " ".join(text.split())
    if len(text) > _LONGEST:
        raise ValueError("is too long to be one value")
    readings = _readings(text, conventions)
    if len(readings) > 1:
        choices = " or ".join(sorted(map(str, readings)))
        raise ValueError(f"could be {choices}; give the field a `locale`, or pick one with `regex`")
    if not readings:
        raise ValueError("is not one date with a day, a month and a year")
    return readings.pop()


def _readings(text: str, conventions: Conventions) -> set[date]:
    if found := _YEAR_FIRST.findall(text) or ([compact.groups()] if (compact := _COMPACT.fullmatch(text)) else []):
        with suppress(ValueError):
            return {date(*map(int, parts)) for parts in found}
        return set()
    if in_digits := list(_IN_DIGITS.finditer(text)):
        return {day for written in in_digits for day in _in_digits(written[0], len(written[2]), conventions)}
    if text.isdecimal():
        return _parsed(text, ["en"], PARSERS=["timestamp"], TIMEZONE="UTC")
    if len(re.findall(r"\d+", text)) < 2 or len(_YEAR.findall(text)) > 1 or _RANGE.search(re.split(r"\d{4}", text)[0]):
        return set()
    return _in_words(text, conventions)


def _in_digits(text: str, year_digits: int, conventions: Conventions) -> set[date]:
    orders = ["DMY", "MDY"] + ["YMD"] * (year_digits == 2 and conventions.date_order == "YMD")
    readings = {order: _parsed(text, ["en"], DATE_ORDER=order, STRICT_DATE_ORDER="all") for order in orders}
    return readings.get(conventions.date_order or "") or set().union(*readings.values())


def _in_words(text: str, conventions: Conventions) -> set[date]:
    from dateparser.data import language_order

    likely = [language for language in (conventions.language, "en") if language and language in language_order]
    # Without a list of languages all are tried, which is slow. Words are then not skipped, as some mean a month.
    return _parsed(text, likely, IGNORE_SURROUNDING_TEXT=False) or _parsed(text, likely) or _parsed(text, None)


def _parsed(text: str, languages: list[str] | None, **settings: object) -> set[date]:
    import dateparser

    moment = dateparser.parse(text, languages=languages, settings=_SETTINGS | settings)
    return {moment.date()} if moment else set()
