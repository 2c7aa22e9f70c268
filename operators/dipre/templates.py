"""How fields stand within one line, written like `<em>{0}</em>, by {1}`.

`{0}` is a field, `{#}` any number, `{+}` any run of symbols such as stars, and `{*}` a short stretch of anything.
The rest is folded text, escaped as in HTML, and the inline elements that touch a field.
"""

import html
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from operators.dipre.outline import Node, Span
from operators.dipre.values import MAX_VALUE, fold

MAX_LINE = 3000
_LONGEST_LEAD = 50

# While a line is worked on, noncharacters stand for its elements' edges and for what varies.
_FIELD, _ANY, _NUMBER, _SYMBOLS, _FIRST_EDGE = "\ufdd0", "\ufdd1", "\ufdd2", "\ufdd3", 0xFDD4
_MOST_ELEMENTS = 14
_EDGES = "\ufdd4-\ufdef"
_EDGE = re.compile(f"[{_EDGES}]")
_SYMBOL_RUN = "[\u2190-\u2bff\ufe0f\U0001f000-\U0001faff]+"
_WILDCARDS = {_ANY: "{*}", _NUMBER: "{#}", _SYMBOLS: "{+}"}
_EXPRESSIONS = {"{*}": ".{0,80}?", "{#}": r"\d++", "{+}": f"{_SYMBOL_RUN}+"}
_TOKEN = re.compile(r"(<[^<>]*>|\{[^{}]*})")
_HEAD = re.compile(rf"[^\w{_EDGES}{_NUMBER}]*[{_EDGES}]|[^\w{_NUMBER}]*[^\w\s{_NUMBER}] ?| ?[\w{_NUMBER}]+ ?")


class Mention(NamedTuple):
    start: int
    end: int
    field: int


@dataclass(frozen=True)
class Style:
    """How freely a line is generalised."""

    any_prefix: bool = False
    any_middle: bool = False
    bare: bool = False
    """Ignore links and emphasis around a field, which other records may lack."""


def describe(line: Node, found: Sequence[Mention], style: Style) -> tuple[str, str] | None:
    """The template of a line that holds these fields, and what ends the last one, unless they cannot be told apart."""
    elements = sorted(_touching(line, found, style.bare))[:_MOST_ELEMENTS]
    marked = _marked(fold(line.text), line.spans, elements, found)
    prefix, *middles, rest = re.sub(_SYMBOL_RUN, _SYMBOLS, re.sub(r"\d+", _NUMBER, marked)).split(_FIELD)
    is_in_prose = len(prefix) > _LONGEST_LEAD and not _EDGE.match(prefix[-1])
    if is_in_prose or not all(middle.strip() for middle in middles):
        return None
    if style.any_prefix or len(prefix) > _LONGEST_LEAD:
        prefix = prefix and _ANY + _head(prefix[::-1])[::-1]
    middles = [_widened(middle) if style.any_middle or _has_content(middle) else middle for middle in middles]
    head = _head(rest)
    closed = bool(head) and _closes(head[-1])
    gaps = [_written(gap, elements) for gap in (prefix, *middles)]
    template = "".join(f"{gap}{{{mention.field}}}" for gap, mention in zip(gaps, found, strict=True))
    if closed:
        return template + _written(head, elements), ""
    return template, _written(head if rest != head or not head else f"{head}\n", elements)


def _touching(line: Node, found: Sequence[Mention], bare: bool) -> Iterator[str]:
    """The elements that fit a field closely, and for a side without one the element that starts or ends there."""
    for start, end, _ in found:
        around = [span for span in line.spans if span.start <= start and end <= span.end]
        exact = [span for span in around if (span.start, span.end) == (start, end)]
        if exact and not bare:
            yield exact[-1].signature
            continue
        yield from [span.signature for span in around if span not in exact and span[:2] != (0, len(line.text))][:1]
        before = [span for span in line.spans if 0 <= start - span.end <= 1]
        after = [span for span in line.spans if 0 <= span.start - end <= 1]
        yield from (span.signature for span in before[-1:] + after[-1:])


def _marked(text: str, spans: Sequence[Span], elements: Sequence[str], found: Sequence[Mention] = ()) -> str:
    """The text with a character at each edge of these elements, and one in place of each field."""
    cuts = [(start, 2, 0, _FIELD, end) for start, end, _ in found]
    for number, (start, end, signature) in enumerate(spans):
        if signature in elements and not any(s <= start and end <= e and (s, e) != (start, end) for s, e, _ in found):
            edge = _FIRST_EDGE + 2 * elements.index(signature)
            cuts += [(start, 1, -number, chr(edge), start), (end, 0, number, chr(edge + 1), end)]
    pieces, done = [], 0
    for position, _, _, mark, resume in sorted(cuts):
        pieces += [text[done:position], mark]
        done = max(done, resume)
    return "".join(pieces) + text[done:]


def _closes(character: str) -> bool:
    return bool(_EDGE.match(character)) and (ord(character) - _FIRST_EDGE) % 2 == 1


def _head(gap: str) -> str:
    """The part of a gap that bounds the field before it: an element's edge, or else punctuation, or else a word."""
    found = _HEAD.match(gap)
    return found[0] if found else gap[:1]


def _has_content(middle: str) -> bool:
    """One word may be a connective such as "by". More are likely to belong to this record alone."""
    return len(re.findall(r"\w+", middle)) > 1


def _widened(middle: str) -> str:
    head, tail = _head(middle), _head(middle[::-1])[::-1]
    return head + _ANY + tail if len(head) + len(tail) <= len(middle) else middle


def _written(gap: str, elements: Sequence[str]) -> str:
    def spell(mark: re.Match[str]) -> str:
        number, closes = divmod(ord(mark[0]) - _FIRST_EDGE, 2)
        return _WILDCARDS.get(mark[0]) or f"<{'/' * closes}{elements[number]}>"

    escaped = html.escape(gap, quote=False).replace("{", "&#123;").replace("}", "&#125;")
    return re.sub(f"[{_ANY}-\ufdef]", spell, escaped)


class Reader:
    """A template made ready to match. Each gap is taken at its first fit and never reconsidered, in bounded time."""

    def __init__(self, template: str, stops: Collection[str]) -> None:
        tags = re.findall(r"</?([^<>]*)>", template + "".join(stops))
        self._elements = sorted(set(tags))[:_MOST_ELEMENTS]
        self._needed = set(re.findall(r"</?([^<>]*)>", template))
        prefix, *parts = re.split(r"\{(\d+)}", template)
        self.fields = [int(number) for number in parts[::2]]
        *middles, suffix = parts[1::2]
        ends = [*map(self._expression, middles), self._expression(suffix) or self._ending(stops)]
        body = "".join(f"(?>({self._field(gap)}){end})" for gap, end in zip(parts[1::2], ends, strict=True))
        # Records can follow one another in a line only where an element marks each one's start.
        self._repeats = prefix.startswith("{*}<")
        lead = self._expression(prefix.removeprefix("{*}") if self._repeats else prefix)
        self._search = re.compile(f"{'' if self._repeats else '^'}(?>{lead}){body}").finditer

    def read(self, line: Node) -> list[list[str]]:
        """The values of `fields` for each record in the line."""
        if len(line.text) > MAX_LINE or not self._needed <= {span.signature for span in line.spans}:
            return []
        text = _marked(line.text, line.spans, self._elements) if self._elements else line.text
        records = (
            [_EDGE.sub("", text[slice(*found.span(number + 1))]).strip() for number in range(len(self.fields))]
            for found in self._search(fold(text))
        )
        return [values for values in records if all(values)]

    def _field(self, gap: str) -> str:
        """A field in an element ends with that element."""
        closing = re.search(r"</[^<>]*>", gap)
        allowed = f"[^{self._expression(closing[0])}]" if closing else "."
        return f"{allowed}{{1,{MAX_VALUE}}}?"

    def _ending(self, stops: Collection[str]) -> str:
        # A full stop after a single letter ends an initial.
        choices = [r"(?<!\b\w)" * stop.startswith(". ") + self._expression(stop) for stop in sorted(stops)]
        return f"(?={'|'.join(choices) or '$'})"

    def _expression(self, gap: str) -> str:
        return "".join(map(self._token, _TOKEN.split(gap)))

    def _token(self, token: str) -> str:
        if token.startswith("<"):
            return chr(_FIRST_EDGE + 2 * self._elements.index(token.strip("</>")) + (token[1] == "/"))
        return _EXPRESSIONS.get(token) or "$".join(map(re.escape, html.unescape(token).split("\n")))


@lru_cache(maxsize=1024)
def reader(template: str, stops: tuple[str, ...]) -> Reader:
    return Reader(template, stops)
