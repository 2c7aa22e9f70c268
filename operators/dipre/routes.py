"""The ways to get from a record to the lines that hold its fields. Other examples will show which way is right."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto

from operators.dipre.layouts import Place, Step, label_of
from operators.dipre.outline import Node, Outline

Route = tuple[tuple[Step, ...], ...]
"""The steps to each line."""

_MOST_BETWEEN = 12
_CELLS = ("td", "th")
_ITEMS = ("li", "dd")


class Counting(Enum):
    """How to say which child is meant. Where two ways explain the same examples, the earlier wins."""

    BY_LABEL = auto()
    FROM_START = auto()
    FROM_END = auto()
    EVERY = auto()


def routes(outline: Outline, lines: Sequence[Node]) -> tuple[Node, list[Route]]:
    """The smallest block that holds the lines, and the routes from there, likeliest first."""
    record = next(node for node in lines[0].lineage() if node is not lines[0] and lines[-1].first < node.end)
    paths = [(lineage := list(line.lineage()))[: lineage.index(record)][::-1] for line in lines]
    top = paths[0][0]
    fixed, runs = list(_fixed(outline, record, paths)), list(_runs(outline, record, paths))
    is_one_of_many = top.tag == "dt" or any(node.signature == top.signature for node in record.children[: top.position])
    ordered = runs[:2] + fixed + runs[2:] if is_one_of_many else fixed[:-1] + runs + fixed[-1:]
    return record, list(dict.fromkeys(ordered))


def _fixed(outline: Outline, record: Node, paths: list[list[Node]]) -> Iterator[Route]:
    """The block is one record. Counting from the end gets past an optional cell."""
    first, *others = paths
    pairs = [(Counting.BY_LABEL,) * 2, (Counting.FROM_START,) * 2, (Counting.FROM_START, Counting.FROM_END)]
    for of_first, of_others in [*pairs, (Counting.FROM_END,) * 2, (Counting.FROM_START, Counting.EVERY)]:
        if of_others is Counting.EVERY and others[1:]:
            return
        opening = _steps(outline, first, record.children, of_first)
        yield opening, *(_steps(outline, path, record.children, of_others, first[0]) for path in others)


def _runs(outline: Outline, record: Node, paths: list[list[Node]]) -> Iterator[Route]:
    """The block holds many records, each a run of siblings that starts with one like the first line's."""
    first, *others = paths
    top, last = first[0], paths[-1][0]
    alike = [node.position for node in record.children[top.position + 1 :] if node.signature == top.signature]
    passes_alike = bool(alike) and alike[0] <= last.position
    is_too_long = passes_alike and last.position - top.position > _MOST_BETWEEN
    if top.tag in _CELLS or is_too_long or any(path[0] is top for path in others):
        return
    run = record.children[top.position + 1 : next((position for position in alike if position > last.position), None)]
    opening = (Step(top.signature), *_steps(outline, first[1:], top.children, Counting.FROM_START))
    for counting in list(Counting)[: -1 if others[1:] else None]:  # only one line of a record may repeat
        yield opening, *(_steps(outline, path, run, counting, top) for path in others)


def _steps(
    outline: Outline, path: Sequence[Node], siblings: list[Node], counting: Counting, opening: Node | None = None
) -> tuple[Step, ...]:
    """The way down a path that starts among `siblings`. `opening` holds the record's first field."""
    steps: list[Step] = []
    for node in path:
        follows_opening = opening and node.parent is opening.parent and node.position == opening.position + 1
        is_item = opening and node.tag in _ITEMS and node.signature != opening.signature
        if counting is Counting.BY_LABEL and not follows_opening and (label := label_of(outline, node)):
            steps = [*(Step(step.signature) for step in steps), Step(node.signature, label=label)]
        elif node.tag not in _CELLS and (counting is Counting.EVERY or (is_item and counting is Counting.BY_LABEL)):
            steps.append(Step(node.signature))
        else:
            alike = [sibling for sibling in siblings if sibling.signature == node.signature]
            from_end = counting is Counting.FROM_END and node is path[0]
            steps.append(Step(node.signature, alike.index(node) - len(alike) * from_end))
        siblings = node.children
    return tuple(steps)


def along(route: Route, templates: Sequence[str]) -> tuple[Place, ...] | None:
    """The places that a route and its lines' templates make, unless nothing would show where a record starts."""
    first, *others = map(Place, route, templates)
    signatures = [[step.signature for step in steps] for steps in route]
    if first.starts_runs and signatures[0] in signatures[1:] and first.template.strip("{}").isdigit():
        return None
    return first, *map(_by_own_label, others)


def _by_own_label(place: Place) -> Place:
    """A line that names its field, as in "Price: 12", is found by that name and not by counting."""
    if not re.match(r"(<[^<>]*>)?\w[\w ]*(</[^<>]*>)? ?[:：]", place.template):
        return place
    return place._replace(steps=tuple(step._replace(nth=None) for step in place.steps))
