"""A program's text as tokens, each of which knows its place."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from flow.languages import Place

_STRING = r'"(?:[^"\\]|\\.)*"'
_TOKEN = re.compile(
    rf"""
      (?P<space> \s+ | //.* )
    | (?P<ref> (?i:at|newat|rel|newrel) \. (?: \w+ (?:\.\w+)* | {_STRING} ) )
    | (?P<name> [^\W\d] \w* (?:\.\w+)* \.? )
    | (?P<number> [-+]? (?: [0-9]+ \.? [0-9]* | \.[0-9]+ ) (?: [eE] [-+]? [0-9]+ )? (?: \s*% )? )
    | (?P<string> {_STRING} )
    | (?P<compare> [=!<>]= | [<>] )
    | (?P<mark> [=(),;\[\]] )
    | (?P<stray> ".* | . )
    """,
    re.VERBOSE,
)
_LONGEST_LINE_SHOWN = 500
_DIGITS_OF_AN_INTEGER = 20


@dataclass(frozen=True)
class Token:
    kind: str
    """One of name, number, percent, string, compare, stray and end, or a reference's prefix, or a mark itself."""
    text: str
    place: Place

    def __str__(self) -> str:
        return "the end of the program" if self.kind == "end" else self.text[:60]

    @property
    def name(self) -> str:
        """What a name, reference or string says."""
        text = self.text if self.kind in ("name", "string") else self.text.partition(".")[2]
        return re.sub(r'\\(["\\])', r"\1", text[1:-1]) if text.startswith('"') else text

    @property
    def number(self) -> int | float:
        text = self.text.removesuffix("%").strip()
        return int(text) if text.lstrip("+-").isdigit() and len(text) <= _DIGITS_OF_AN_INTEGER else float(text)

    @property
    def after(self) -> Place:
        place = self.place
        return Place(place.file, place.line, (place.column or 1) + len(self.text), place.text)


class Mistake(Exception):
    """Ends the reading of one statement."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place = place


def tokenize(text: str, file: str) -> Iterator[Token]:
    """The last token is always of the kind "end"."""
    token = Token("end", "", Place(file, 1, 1))
    for number, line in enumerate(text.split("\n"), 1):
        shown = line if len(line) <= _LONGEST_LINE_SHOWN else None
        for match in _TOKEN.finditer(line):
            if match.lastgroup != "space":
                yield (token := Token(_kind(match), match[0], Place(file, number, match.start() + 1, shown)))
    yield Token("end", "", token.after)


def _kind(match: re.Match[str]) -> str:
    if match.lastgroup == "ref":
        return match[0].partition(".")[0].lower()
    if match.lastgroup == "number" and match[0].endswith("%"):
        return "percent"
    return match[0] if match.lastgroup == "mark" else match.lastgroup or ""
