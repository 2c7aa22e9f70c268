"""How far a way is to be trusted before the examples have spoken. A plain label has a merit of about 1."""

import re
from functools import lru_cache
from itertools import islice

from operators.dipre.pages.outline import LINE, Outline, OutlineNode
from operators.dipre.patterns.model import ColumnWay
from operators.dipre.patterns.records import PageRecord

LABELLED = 0.55
"""A way with a label has at least this merit, unless the label is doubtful."""
NAMED = 0.3
"""The merit of a way that has a class or an id to go by."""
UNBOUNDED = 0.35
"""What a way loses if words, and not markup, show where its value ends."""

_LABEL_WORDS = 5
_PROSE = 80
_HEADINGS = {"h1": 0.35, "h2": 0.1}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+")


def merit(record: PageRecord, cell: OutlineNode, way: ColumnWay, field: int, name: str) -> float:
    """`cell` is what the way finds in this record, for the field that the user calls `name`."""
    steps, cut = way.route.steps, way.cut
    total = _naming(record, cell, way, field)
    total += 0.3 * bool(words_of(name) & words_about(way, field))
    total -= (
        0.1 * len(re.findall(r"\{\*+}", cut.text)) + UNBOUNDED * (not cut.bounds(field)) - 0.05 * cut.encloses(field)
    )
    total -= 0.4 * cell.is_attribute + 0.05 * way.route.extent.isdigit() - 0.1 * (steps[-1].signature != LINE)
    counts = sum(bool(step.nth) for step in steps) + 2 * bool(way.pick)
    if not record.is_page:
        is_heading = bool(cell.parent and re.fullmatch(r"h\d", cell.parent.tag)) and not cell.is_attribute
        total += 0.5 * is_heading - 0.3 * (cut.text.startswith("{*") and not cut.fields[1:] and len(cell.text) > _PROSE)
        return total - 0.02 * counts - 0.02 * ((steps[0].nth or 0) < 0)
    is_only = cut.names(field) or bool(way.form) or len(record.cells(way.route)) == 1
    wordiness = 0 if cut.names(field) else len(re.sub(r"<[^<>]*>|\{[^{}]*}", "", cut.text).split())
    total += 0.15 * is_only - 0.01 * len(steps) - min(0.6, 0.2 * counts) - min(0.3, 0.06 * wordiness)
    return total + _prominence(cell)


def _naming(record: PageRecord, cell: OutlineNode, way: ColumnWay, field: int) -> float:
    steps, cut = way.route.steps, way.cut
    if any(step.label for step in steps):
        return _as_label(record.outline, cell) - 0.4 * cut.names(field)
    if cut.names(field) and not cell.is_attribute:
        return 1.0
    if any(step.name for step in steps[-3:]) or "<#" in cut.text or re.match("(meta|json-ld)@", cell.signature):
        return 0.5
    if any("." in step.signature for step in steps[-2:]) or re.search(r"<\w+\.", "".join(cut.around(field))):
        return 0.4
    return 0.15 if any("." in step.signature or step.name for step in steps) or not record.is_page else -0.1


def _as_label(outline: Outline, cell: OutlineNode) -> float:
    """Whether the line before a cell is meant as its label, or is a value or menu item that happens to be there."""
    if any(node.tag == "td" and node.parent and outline.headings(node.parent) for node in islice(cell.lineage(), 3)):
        return 1.0
    line = outline.lines[cell.first - 1]
    if line.text.endswith((":", "：")):
        return 1.0
    holder = [node for node in line.lineage() if (node.first, node.end) == (line.first, line.end)][-1]
    if line.text[0].isdigit() or len(line.text.split()) > _LABEL_WORDS or not holder.parent or _is_in_menu(cell):
        return -0.3
    names = " ".join(
        [*(span.signature for span in line.spans), *(node.signature for node in islice(line.lineage(), 3))]
    )
    is_pair = holder.parent.first == line.first and holder.parent.end <= cell.end
    if is_pair or holder.tag in ("th", "td", "dt") or re.search(r"^(b|strong)\b|label|key", names, re.IGNORECASE):
        return 1.0 if holder.tag != "td" or is_pair else 0.6
    return 0.3 if re.search(r"\bh[2-6]\b", names) else -0.3


def _prominence(cell: OutlineNode) -> float:
    """A page's own record stands in its heading and in plain sight, and seldom in a menu."""
    lineage = list(cell.lineage())
    heading = max(_HEADINGS.get(node.tag, 0) for node in lineage[:3])
    return heading - 0.3 * any(node.is_hidden for node in lineage) - 0.5 * _is_in_menu(cell)


def _is_in_menu(cell: OutlineNode) -> bool:
    item = cell.parent
    if any(node.tag in ("nav", "footer", "select") for node in cell.lineage()):
        return True
    if not item or not item.parent or not _is_link(cell):
        return False
    siblings = [other for other in item.parent.children[:30] if other.signature == item.signature]
    return len(siblings) > 2 and all(other.children and _is_link(other.children[0]) for other in siblings[:-1])


def _is_link(line: OutlineNode) -> bool:
    return any(re.match(r"a\b", span.signature) and span[:2] == (0, len(line.text)) for span in line.spans)


def words_about(way: ColumnWay, field: int) -> frozenset[str]:
    """The words of the labels, classes and ids that are nearest to the value."""
    steps = way.route.steps
    near = (f"{re.sub(r'^[^.@]*', '', step.signature)} {step.name}" for step in steps[-2:])
    lead = re.sub(r"</[^<>]*>|<\w*", " ", way.cut.around(field)[0])
    return words_of(" ".join([*near, *(step.label for step in steps), lead]))


@lru_cache(maxsize=4096)
def words_of(text: str) -> frozenset[str]:
    """Of names such as "isbn_13", "ourPrice" and "Listed height:". A word counts by its first letters."""
    return frozenset(word.lower().removesuffix("s")[:7] for word in _WORD.findall(text) if len(word) > 1)
