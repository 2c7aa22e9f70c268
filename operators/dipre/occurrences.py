"""Step 1 of the default mode: where known tuples stand on a page, and the layouts that would explain each place."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import accumulate, product
from typing import NamedTuple

from operators.dipre.layouts import Layout, Place, Step, context_of, header_of, label_of
from operators.dipre.outline import Node, Outline
from operators.dipre.relation import site_of
from operators.dipre.templates import MAX_LINE, Mention, Style, describe
from operators.dipre.values import Values, fold, mentions

MAX_DISTANCE = 60
"""How many lines apart a tuple's fields may stand."""

_MOST_MENTIONS = 200
_MOST_PER_TUPLE = 6
_MOST_BETWEEN = 4


class Counting(Enum):
    """Ways to say which child holds a field. Where two explain the same examples, the earlier wins."""

    BY_LABEL = auto()
    FROM_START = auto()
    LATER_FROM_END = auto()
    FROM_END = auto()
    EVERY = auto()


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
    lines = outline.lines
    offsets = [0, *accumulate(len(line.text) + 1 for line in lines)]
    text = fold("\n".join(line.text for line in lines))
    starts = mentions(text, (fold(value) for values in tuples for value in values), _MOST_MENTIONS)

    def spots(field: int, value: str) -> Iterator[_Spot]:
        for start in starts[fold(value)]:
            number = bisect_right(offsets, start) - 1
            if len(lines[number].text) <= MAX_LINE:
                yield _Spot(
                    lines[number], Mention(start - offsets[number], start - offsets[number] + len(value), field)
                )

    found = []
    for values in tuples:
        for group in _groups([list(spots(field, value)) for field, value in enumerate(values)]):
            by_line = defaultdict(list)
            for line, mention in group:
                by_line[line].append(mention)
            choices, bare = (tuple(dict.fromkeys(_choices(url, outline, by_line, bare))) for bare in (False, True))
            wrappers = {span.signature for line, mention in group for span in line.spans if span[:2] == mention[:2]}
            found.append(Occurrence(values, url, choices, bare, all(tag.partition(".")[0] == "a" for tag in wrappers)))
    return found


def _groups(spots: list[list[_Spot]]) -> list[list[_Spot]]:
    """For each mention of the rarest field, the mentions of the others that share the smallest block with it."""
    rarest = min(spots, key=len)
    groups = []
    for anchor in rarest[: 4 * _MOST_PER_TUPLE]:
        partners = [[anchor] if others is rarest else _closest(anchor, others) for others in spots]
        for number, group in enumerate(product(*partners)):
            if number < _MOST_PER_TUPLE:
                groups.append(sorted(group, key=_position))
    apart = [group for group in groups if not any(map(_overlap, group, group[1:]))]
    return sorted(apart, key=lambda group: sum(map(_slack, group)))[:_MOST_PER_TUPLE]


def _closest(anchor: _Spot, spots: list[_Spot]) -> list[_Spot]:
    """The nearest on either side, since in a flat list only other examples can tell which side is the record's."""
    near = [s for s in spots if abs(s.line.first - anchor.line.first) <= MAX_DISTANCE and not _overlap(anchor, s)]
    for block in anchor.line.lineage():
        if inside := [spot for spot in near if block.first <= spot.line.first < block.end]:
            before = [spot for spot in inside if _position(spot) < _position(anchor)]
            after = inside[len(before) :]
            whole = [spot for spot in after if not _slack(spot)]
            return list(dict.fromkeys(before[-1:] + after[:1] + whole[:1]))
    return []


def _position(spot: _Spot) -> tuple[int, int]:
    return spot.line.first, spot.mention.start


def _overlap(one: _Spot, other: _Spot) -> bool:
    return one.line is other.line and one.mention.start < other.mention.end and other.mention.start < one.mention.end


def _slack(spot: _Spot) -> int:
    """How much of its line is something else."""
    return len(spot.line.text) - (spot.mention.end - spot.mention.start)


def _choices(url: str, outline: Outline, by_line: dict[Node, list[Mention]], bare: bool) -> Iterator[Choice]:
    first, last = next(iter(by_line)), next(reversed(by_line))
    record = next(node for node in first.lineage() if node is not first and last.first < node.end)
    paths = [_path(record, line) for line in by_line]
    routes = list(dict.fromkeys(_routes(outline, paths)))
    for any_middle, any_prefix in product((False, True), repeat=2):
        described = [describe(line, found, Style(any_prefix, any_middle, bare)) for line, found in by_line.items()]
        if None in described:
            continue
        templates, stops = zip(*filter(None, described), strict=True)
        for route in routes:
            if _tells_starts(route, templates[0]):
                places = tuple(map(Place, route, templates))
                yield Choice(Layout(site_of(url), context_of(record), header_of(outline, record), places), stops)


def _path(record: Node, line: Node) -> list[Node]:
    lineage = list(line.lineage())
    return lineage[: lineage.index(record)][::-1]


def _tells_starts(route: tuple[tuple[Step, ...], ...], template: str) -> bool:
    """In a run of siblings that are all alike, only something in the text can show where a record starts."""
    first, *others = route
    is_run = first[0] == Step(first[0].signature)
    alike = any([step.signature for step in steps] == [step.signature for step in first] for steps in others)
    return not (is_run and alike and template.strip("{}").isdigit())


def _routes(outline: Outline, paths: list[list[Node]]) -> Iterator[tuple[tuple[Step, ...], ...]]:
    top = paths[0][0]
    siblings = top.parent.children if top.parent else []
    between = siblings[top.position + 1 : paths[-1][0].position + 1]
    is_shared = any(path[0] is top for path in paths[1:])
    can_run = (
        not is_shared
        and top.tag not in ("td", "th")
        and (all(node.signature != top.signature for node in between) or len(between) <= _MOST_BETWEEN)
    )
    for counting in Counting:
        first = _steps(
            outline, paths[0], siblings, None, Counting.FROM_START if counting is Counting.LATER_FROM_END else counting
        )
        fixed = (first, *(_steps(outline, path, siblings, top, counting) for path in paths[1:]))
        if len(paths) == 1 or fixed[0][0] != Step(top.signature):
            yield fixed
        if can_run and len(paths) > 1 and counting is not Counting.FROM_END:
            following = siblings[top.position + 1 :]
            end = next(
                (n for n, node in enumerate(following) if n >= len(between) and node.signature == top.signature), None
            )
            opening = (Step(top.signature), *_steps(outline, paths[0], siblings, None, Counting.FROM_START)[1:])
            yield opening, *(_steps(outline, path, following[:end], top, counting) for path in paths[1:])


def _steps(
    outline: Outline, path: list[Node], siblings: list[Node], opening: Node | None, counting: Counting
) -> tuple[Step, ...]:
    """The way down a path whose first node is among `siblings`. The record's `opening` is a field, never a label."""
    steps: list[Step] = []
    for node in path:
        is_after_opening = opening and node.parent is opening.parent and node.position == opening.position + 1
        if counting is Counting.BY_LABEL and not is_after_opening and (label := label_of(outline, node)):
            steps = [*(Step(step.signature) for step in steps), Step(node.signature, label=label)]
        elif (counting is Counting.EVERY and node.tag != "td") or (
            node.tag in ("li", "dd") and opening and node is not opening and node.signature != opening.signature
        ):
            steps.append(Step(node.signature))
        else:
            alike = [sibling for sibling in siblings if sibling.signature == node.signature]
            from_end = counting in (Counting.FROM_END, Counting.LATER_FROM_END) and node is path[0]
            steps.append(Step(node.signature, alike.index(node) - len(alike) * from_end))
        siblings = node.children
    return tuple(steps)
