"""Content that a page holds but does not show as it stands, because it counts on its scripts to run."""

import re
from collections.abc import Callable
from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from crawler.parsing.html import rules
from crawler.parsing.html.reading import Reading
from crawler.parsing.html.walk import state_of

_LITTLE_TEXT = 200
_NOTICE_LENGTH = 400
_MOST_TRIED = 200
"""Each candidate is measured, which for nested ones would take quadratic time."""

_NOTICE = re.compile(r"java\s?script|\bjs\b", re.IGNORECASE)
_STREAMED_ID = re.compile(r"(.*)([BP]):([0-9a-f]+)")

TextOf = Callable[[LexborNode], str]


def repair(tree: LexborHTMLParser, reading: Reading, text_of: TextOf) -> bool:
    """Change the tree to what a visitor would see. Returns whether anything changed."""
    if any(note[0] == "template" for note in reading.notes) and _place_streamed_parts(tree) | _open_shadow_roots(tree):
        return True
    if reading.noscript_size > len(reading.text) and _show_noscript(tree, len(reading.text), text_of):
        return True
    return reading.hides and len(reading.text) < _LITTLE_TEXT and _show_wrapper(tree, len(reading.text), text_of)


def _place_streamed_parts(tree: LexborHTMLParser) -> bool:
    """React sends a slow part last, hidden as S:n. A script puts it at P:n, or at B:n in place of a stand-in."""
    slots = [(slot, found) for slot in tree.css("template[id]") if (found := _STREAMED_ID.fullmatch(slot.id or ""))]
    parts = {part.id: part for part in tree.css('[id*="S:"]')} if slots else {}
    is_changed, are_marks_sound = False, True
    for slot, found in slots:
        if part := parts.pop(f"{found[1]}S:{found[3]}", None):
            if found[2] == "B" and are_marks_sound:
                are_marks_sound = _remove_stand_in(slot)
            with suppress(SelectolaxError):  # the slot is inside its own part
                for child in list(part.iter(include_text=True)):
                    slot.insert_before(child, move=True)
                    is_changed = True
    return is_changed


def _remove_stand_in(slot: LexborNode) -> bool:
    """It ends at the comment "/$", and may hold further pairs of "$…" and "/$". False if it has no end."""
    depth, nodes, node = 1, [], slot.next
    while node is not None and depth:
        mark = (node.comment_content or "") if node.is_comment_node else ""
        depth += mark.startswith("$") - (mark == "/$")
        nodes.append(node)
        node = node.next
    for node in [] if depth else nodes:
        node.decompose(recursive=False)
    return not depth


def _open_shadow_roots(tree: LexborHTMLParser) -> bool:
    """A browser shows a template with `shadowrootmode` as its parent's content."""
    templates = tree.css("template[shadowrootmode]")
    for template in templates:
        for fragment in template.template_fragments()[:1]:
            for child in list(fragment.iter(include_text=True)):
                template.insert_before(child, move=True)
        del template.attrs["shadowrootmode"]
    return bool(templates)


def _show_noscript(tree: LexborHTMLParser, shown: int, text_of: TextOf) -> bool:
    """It is the page's content if it says more than the rest does. A request to turn on JavaScript is not."""
    texts = [(element, text_of(element)) for element in tree.css("noscript")[:_MOST_TRIED]]
    contents = [(element, text) for element, text in texts if len(text) > _NOTICE_LENGTH or not _NOTICE.search(text)]
    if sum(len(text) for _, text in contents) <= shown:
        return False
    for element, _ in contents:
        element.unwrap()
    return True


def _show_wrapper(tree: LexborHTMLParser, shown: int, text_of: TextOf) -> bool:
    """If next to nothing is shown, and one hidden element holds a page of text, a script was to reveal that."""
    hidden = [each for each in tree.css("[hidden],[style]") if state_of(each) & (rules.HIDDEN | rules.INVISIBLE)]
    sizes = [len(text_of(element)) for element in hidden[:_MOST_TRIED]]
    if (most := max(sizes, default=0)) < max(_LITTLE_TEXT, 5 * shown):
        return False
    attributes = hidden[sizes.index(most)].attrs
    for name in ("hidden", "style"):
        if name in attributes:
            del attributes[name]
    return True
