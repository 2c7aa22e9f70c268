"""Step 1 of the default mode: where known tuples stand on a page, and the layouts that would explain each place."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice, product
from typing import NamedTuple

from operators.dipre.layouts import Layout, context_of, header_of
from operators.dipre.outline import Node, Outline
from operators.dipre.relation import site_of
from operators.dipre.routes import along, routes
from operators.dipre.templates import MAX_LINE, Mention, Style, describe
from operators.dipre.values import Values, fold, mentions

MAX_DISTANCE = 60
"""How many lines apart a tuple's fields may stand."""

_MOST_MENTIONS = 200
_MOST_PER_TUPLE = 6
_LABEL_WORDS = 4
_HEADINGS = frozenset(f"h{level}" for level in range(1, 7))


class Choice(NamedTuple):
    layout: Layout
    """Without stops, which are pooled over the occurrences that share it."""
    stops: tuple[str, ...]
    """What ends the last field in each place."""


@dataclass(frozen=True)
class Occurrence:
    values: Values
    url: str
    choices: tuple[Choice, ...]
    """Narrowest first."""
    bare_choices: tuple[Choice, ...]
    """The same, with the elements around fields ignored."""
    only_links: bool
    """No other element is ignored in `bare_choices`."""


class _Spot(NamedTuple):
    line: Node
    mention: Mention


def find_occurrences(url: str, outline: Outline, tuples: Sequence[Values]) -> list[Occurrence]:
    places = _places(outline.lines, {value for values in tuples for value in values})
    shared: dict[Choice, Choice] = {}  # the records of a list suggest the same layouts, which are kept once

    def choices(group: list[_Spot], bare: bool) -> tuple[Choice, ...]:
        distinct = dict.fromkeys(_choices(url, outline, group, bare))
        return tuple(shared.setdefault(choice, choice) for choice in distinct)

    found = []
    for values in tuples:
        spots = [
            [_Spot(line, Mention(start, start + len(value), field)) for line, start in places[value]]
            for field, value in enumerate(values)
        ]
        for group in _groups(spots):
            found.append(Occurrence(values, url, choices(group, False), choices(group, True), _only_links(group)))
    return found


def _places(lines: Sequence[Node], values: set[str]) -> dict[str, list[tuple[Node, int]]]:
    """For each value, the lines that mention it and where in them."""
    offsets = [0, *accumulate(len(line.text) + 1 for line in lines)]
    edges = {offsets[line.first] + edge for line in lines for span in line.spans for edge in span[:2]}
    starts = mentions(fold("\n".join(line.text for line in lines)), map(fold, values), _MOST_MENTIONS, edges)

    def located(value: str) -> Iterator[tuple[Node, int]]:
        for start in starts[fold(value)]:
            if len((line := lines[bisect_right(offsets, start) - 1]).text) <= MAX_LINE:
                yield line, start - offsets[line.first]

    return {value: list(located(value)) for value in values}


def _only_links(group: list[_Spot]) -> bool:
    wrappers = (span.signature for line, mention in group for span in line.spans if span[:2] == mention[:2])
    return all(signature.partition(".")[0] == "a" for signature in wrappers)


def _groups(spots: list[list[_Spot]]) -> list[list[_Spot]]:
    """For each mention of the rarest field, the mentions of the others that share the smallest block with it."""
    rarest = min(spots, key=len)
    groups = []
    for anchor in rarest[: 4 * _MOST_PER_TUPLE]:
        partners = [[anchor] if others is rarest else _closest(anchor, others) for others in spots]
        groups += [sorted(group, key=_position) for group in islice(product(*partners), _MOST_PER_TUPLE**2)]
    apart = [group for group in groups if not any(map(_overlap, group, group[1:]))]
    return sorted(apart, key=lambda group: sum(map(_slack, group)))[:_MOST_PER_TUPLE]


def _closest(anchor: _Spot, spots: list[_Spot]) -> list[_Spot]:
    """The nearest on either side, since in a flat list only other examples can tell which side is the record's.

    The nearest in a heading is given too, as a record's text often repeats its name.
    """
    near = [s for s in spots if abs(s.line.first - anchor.line.first) <= MAX_DISTANCE and not _overlap(anchor, s)]
    headings = [
        s for s in near if s.line.first < anchor.line.first and s.line.parent and s.line.parent.tag in _HEADINGS
    ]
    for block in anchor.line.lineage():
        if inside := [spot for spot in near if block.first <= spot.line.first < block.end]:
            before = [spot for spot in inside if _position(spot) < _position(anchor)]
            after = inside[len(before) :]
            whole = [spot for spot in after if not _slack(spot)]
            return list(dict.fromkeys(before[-1:] + after[:1] + whole[:2] + headings[-1:]))
    return []


def _position(spot: _Spot) -> tuple[int, int]:
    return spot.line.first, spot.mention.start


def _overlap(one: _Spot, other: _Spot) -> bool:
    return one.line is other.line and one.mention.start < other.mention.end and other.mention.start < one.mention.end


def _slack(spot: _Spot) -> int:
    """How much of its line is something else."""
    return len(spot.line.text) - (spot.mention.end - spot.mention.start)


def _is_in_prose(line: Node, found: list[Mention]) -> bool:
    """A value in the midst of a sentence is seldom near one in another line by design."""
    before, after = len(line.text[: found[0].start].split()), len(line.text[found[-1].end :].split())
    return before > _LABEL_WORDS or (before > 0 and after > _LABEL_WORDS)


def _choices(url: str, outline: Outline, group: list[_Spot], bare: bool) -> Iterator[Choice]:
    by_line = defaultdict(list)
    for line, mention in group:
        by_line[line].append(mention)
    if len(by_line) > 1 and any(_is_in_prose(line, found) for line, found in by_line.items()):
        return
    record, ways = routes(outline, list(by_line))
    context, header = context_of(record), header_of(outline, record)
    for any_middle, any_prefix in product((False, True), repeat=2):
        described = [describe(line, found, Style(any_prefix, any_middle, bare)) for line, found in by_line.items()]
        if None not in described:
            templates, stops = zip(*filter(None, described), strict=True)
            for places in filter(None, (along(route, templates) for route in ways)):
                yield Choice(Layout(site_of(url), context, header, places), stops)
