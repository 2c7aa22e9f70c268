"""The default mode's pattern: a kind of record, and the way from it to each field. This is also step 3, matching."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice, product
from typing import NamedTuple

from operators.dipre.outline import LINE, Node, Outline
from operators.dipre.relation import SNIPPET, Match, Wording
from operators.dipre.templates import reader
from operators.dipre.values import fold

CONTEXT = 3
MAX_LABEL = 40
_PLAIN_SELECTOR = re.compile(r"[a-z][a-z\d]*(\.[A-Za-z][\w-]*)?", re.ASCII)


class Step(NamedTuple):
    """Which children to go to: those with the signature, or one of them, by its label or number."""

    signature: str
    nth: int | None = None
    """From the end if it is negative."""
    label: str = ""

    def __str__(self) -> str:
        which = f'[after "{self.label}"]' if self.label else "" if self.nth is None else f"[{self.nth}]"
        return self.signature + which


class Place(NamedTuple):
    """A line that holds one field or more."""

    steps: tuple[Step, ...]
    template: str
    stops: tuple[str, ...] = ()
    """What may end the last field, where no element does. A line feed stands for the line's end."""

    @property
    def starts_runs(self) -> bool:
        """As a record's first place: each child of its kind starts a record, as a term does in a glossary."""
        return self.steps[0].nth is None and not any(step.label for step in self.steps)


@dataclass(frozen=True)
class Layout:
    url_prefix: str
    context: tuple[str, ...]
    """The signatures of the block that holds all the fields, and of its nearest ancestors."""
    header: str
    """For a table's row, the headings of the columns."""
    places: tuple[Place, ...]

    def wording(self) -> Wording:
        lines = (
            " > ".join([*(str(step) for step in steps if step != Step(LINE, 0)), text])
            for steps, text, _ in self.places
        )
        prefix, *parts = re.split(r"\{(\d+)}", f"{' > '.join(reversed(self.context))} > {' … '.join(lines)}")
        *middles, suffix = parts[1::2]
        stops = " | ".join(stop.replace("\n", "$") for stop in self.places[-1].stops)
        return Wording(tuple(map(int, parts[::2])), prefix, tuple(middles), suffix + stops)

    def __str__(self) -> str:
        _, prefix, middles, suffix = self.wording()
        return f"{prefix}{{}}{'{}'.join(middles)}{{}}{suffix} under {self.url_prefix or 'any URL'}"

    def is_like(self, other: object) -> bool:
        """The same, under any URL prefix."""
        return isinstance(other, Layout) and (self.context, self.places) == (other.context, other.places)

    @cached_property
    def elements(self) -> int:
        """How many fields have an inline element of their own."""
        return sum(len(re.findall(r">[^\w{]*\{\d+}[^\w{]*</", place.template)) for place in self.places)

    @cached_property
    def is_firm(self) -> bool:
        """Markup bounds every field, and nothing was skipped to reach it."""
        return all(
            "{*}" not in re.sub(r"\{\*}<\w+\.", "", place.template)
            and (len(fields := re.findall(r"\{\d+}", place.template)) == 1 or place.template.count("</") >= len(fields))
            for place in self.places
        )

    @property
    def is_labelled(self) -> bool:
        """The page itself says what its fields are, in headings or labels."""
        return bool(self.header) or any(step.label for place in self.places for step in place.steps)

    @property
    def is_distinctive(self) -> bool:
        """Headings, labels or class names say what its fields are."""
        named = any("." in step.signature for place in self.places for step in place.steps)
        return self.is_labelled or named or any(re.search(r"<\w+\.", place.template) for place in self.places)

    @property
    def open_ended(self) -> set[int]:
        """The fields that follow other text in their line and run to its end, where a remark may trail them."""
        endings = (re.search(r".\{(\d+)}$", place.template) for place in self.places)
        return {int(ending[1]) for ending in endings if ending}

    @cached_property
    def selector(self) -> str:
        """CSS that a page must match to hold the first place. Inline ancestors may come between the blocks."""
        first = self.places[0]
        blocks = [*reversed(self.context), *(step.signature for step in first.steps if step.signature != LINE)]
        return " ".join(filter(_PLAIN_SELECTOR.fullmatch, blocks)) or "*"

    @cached_property
    def needles(self) -> set[str]:
        """The class names that a page's source must hold."""
        signatures = [*self.context, *(step.signature for place in self.places for step in place.steps)]
        signatures += [tag for place in self.places for tag in re.findall(r"<([^<>/:]*)", place.template)]
        return {signature.partition(".")[2] for signature in signatures}


def context_of(record: Node) -> tuple[str, ...]:
    return tuple(node.signature for node in islice(record.lineage(), CONTEXT))


def header_of(outline: Outline, row: Node) -> str:
    """The first row of the row's table, if that is two headings or more."""
    if row.signature != "tr" or not row.parent or not row.parent.parent:
        return ""
    section = next((part for part in row.parent.parent.children[:4] if part.tag in ("thead", "tbody")), row.parent)
    cells = section.children[0].children if section.children else []
    if len(cells) < 2 or not (section.tag == "thead" or all(cell.tag == "th" for cell in cells)):
        return ""
    return " | ".join(
        _caption(outline.lines[cell.first].text[:MAX_LABEL]) for cell in cells[:12] if cell.end > cell.first
    )


def label_of(outline: Outline, node: Node) -> str:
    """What the sibling before a node calls it, if that is a heading cell, a term, or ends in a colon."""
    if not node.parent or not node.position:
        return ""
    before = node.parent.children[node.position - 1]
    text = outline.lines[before.first].text if before.end == before.first + 1 else ""
    is_label = len(text) < MAX_LABEL and (text.endswith((":", "：")) or before.tag in ("th", "dt"))
    return _caption(text) if is_label else ""


@lru_cache(maxsize=4096)
def _caption(text: str) -> str:
    return re.sub(r"\d+", "#", fold(text))


class _Reading(NamedTuple):
    line: Node
    fields: list[tuple[int, str]]


def match_layout(url: str, outline: Outline, layout: Layout) -> list[Match]:
    records = []
    for block in outline.blocks.get(layout.context[0], ()):
        if context_of(block) == layout.context and header_of(outline, block) == layout.header:
            records += [(block, readings) for readings in _records(outline, block, layout.places)]
    held = Counter(node for block, _ in records for node in block.lineage())
    matches = []
    for block, readings in records:
        values = tuple(value for _, value in sorted(field for reading in readings for field in reading.fields))
        listing = next((node for node in block.lineage() if held[node] > 1), block)
        snippet = " … ".join(reading.line.text[:SNIPPET] for reading in readings)[:SNIPPET]
        matches.append(Match(url, values, readings[0].line.first, listing.first, snippet, readings[-1].line.first))
    return matches


def _records(outline: Outline, block: Node, places: Sequence[Place]) -> Iterator[tuple[_Reading, ...]]:
    """A record never reaches past the start of the next, so one item's field cannot pair with another's."""
    first, *others = places
    top = first.steps[0]
    openings = [
        (child, readings)
        for child in _choose(outline, block.children, top)
        if (readings := _read(outline, [child], first._replace(steps=(Step(top.signature), *first.steps[1:]))))
    ]
    for number, (child, readings) in enumerate(openings):
        end = openings[number + 1][0].position if number + 1 < len(openings) else None
        siblings = block.children if top.nth is not None else block.children[child.position : end] if others else []
        if first.starts_runs:
            siblings = _run(siblings[1:], top, others)
        parts = [readings, *(_read(outline, siblings, place) for place in others)]
        if sum(len(part) > 1 for part in parts) <= 1:  # with more, nothing says which value goes with which
            yield from product(*parts)


def _run(siblings: list[Node], top: Step, others: Sequence[Place]) -> list[Node]:
    """Up to the next node like the record's first, even one that could not be read."""
    if any(place.steps[0].signature == top.signature for place in others):
        return siblings
    return siblings[: next((n for n, node in enumerate(siblings) if node.signature == top.signature), None)]


def _read(outline: Outline, siblings: list[Node], place: Place) -> list[_Reading]:
    nodes = _choose(outline, siblings, place.steps[0])
    for step in place.steps[1:]:
        nodes = [child for node in nodes for child in _choose(outline, node.children, step)]
    template = reader(place.template, place.stops)
    return [
        _Reading(line, list(zip(template.fields, values, strict=True)))
        for line in nodes
        for values in template.read(line)
    ]


def _choose(outline: Outline, siblings: list[Node], step: Step) -> list[Node]:
    alike = [node for node in siblings if node.signature == step.signature]
    if step.label:
        return [node for node in alike if label_of(outline, node) == step.label]
    return alike if step.nth is None else alike[step.nth : step.nth + 1 or None]
