"""The reader in Python, for where the native one could not be built. It reads the same, far more slowly."""

import re
from collections.abc import Iterator
from functools import reduce

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from crawler.parsing.html import rules
from crawler.parsing.html.reading import MAX_ATTRIBUTES, MAX_NESTING, MAX_NODES, Note, Reading, past

# Until the text is put together, control characters stand for the end of a block and for a space that may collapse.
_BLOCK_END, _LOOSE = "\0", "\1"
_GAP = re.compile("[\0\1 \t\n]+")
_DROPS: dict[int, str | None] = dict.fromkeys(map(ord, rules.DROPPED))
_COLLAPSING = _DROPS | dict.fromkeys(map(ord, rules.SPACES), _LOOSE)
_TRANSLATIONS = {
    0: _COLLAPSING | {ord("\n"): _LOOSE},
    rules.KEEPS_LINES: _COLLAPSING,
    rules.PREFORMATTED: _DROPS | dict.fromkeys(map(ord, rules.SPACES.replace("\t", "")), " "),
}

_ATTRIBUTE = re.compile(rb"""[\s/]*+[^\s/>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+))?+""")
_TAG = re.compile(
    rb"<!--.*?(?:-->|\Z)|<(script|style)[\s>].*?(?:</\1|\Z)|<(/?)([a-z][^\s/>]*+)((?:%b)*+)(\s*/)?"
    % _ATTRIBUTE.pattern,
    re.IGNORECASE | re.DOTALL,
)
_NEVER_NESTS = re.compile(rb"a|p|li|d[dt]|t[dhr]|[bhw]b?r|img|input|link|meta|option|area|col|source", re.IGNORECASE)


def build_tree(markup: bytes) -> LexborHTMLParser:
    """The parser cannot be stopped from here, so the limits are checked on an estimate."""
    depth = nodes = 0
    for tag in _TAG.finditer(markup if len(markup) > 2 * MAX_ATTRIBUTES else b""):
        _, is_end, name, attributes, is_empty = tag.groups(b"")
        depth = max(0, depth + (0 if not name or is_empty or _NEVER_NESTS.fullmatch(name) else -1 if is_end else 1))
        count = len(_ATTRIBUTE.findall(attributes))
        nodes += 1 + count
        if depth > MAX_NESTING or count > MAX_ATTRIBUTES or nodes > MAX_NODES:
            raise past("nesting" if depth > MAX_NESTING else "attributes" if count > MAX_ATTRIBUTES else "nodes")
    valid = markup.decode(errors="replace")
    return LexborHTMLParser(valid, options=LexborDocumentOptions.WO_EVENTS)


def read_page(tree: LexborHTMLParser, anchors: bool) -> Reading:
    assert tree.root and tree.root.parent
    title, hides, noscript_size = None, False, 0
    links: list[tuple[str, str, bool]] = []
    notes: list[Note] = []
    steps = list(_walk(tree.root.parent, 0))
    for node, state in steps:
        if node is None:
            continue
        if node.is_text_node:
            noscript_size += len((node.text_content or "").encode()) if state & rules.IN_NOSCRIPT else 0
            continue
        hides |= bool(state & (rules.HIDDEN | rules.INVISIBLE))
        if title is None and state & rules.TITLE and not state & rules.IN_SVG:
            title = clean_text(node.text())
        if state & rules.NOTED:
            name, equivalent, content, href = (_value(node, key) for key in ("name", "http-equiv", "content", "href"))
            notes.append((node.tag or "", name, equivalent, content, href))
        if state & (rules.HREF | rules.SRC | rules.SEQUEL):
            href, rel = _value(node, "src" if state & rules.SRC else "href"), _words(_value(node, "rel"))
            if href and (not state & rules.SEQUEL or rel & {"next", "prev"}):
                anchor = _anchor(node) if anchors and state & rules.HREF else ""
                links.append((href.partition("#")[0], anchor, "nofollow" in rel))
    hrefs, texts = [href for href, _, _ in links], [anchor for _, anchor, _ in links if anchors]
    nofollow = [href for href, _, is_barred in links if is_barred]
    return Reading(title, _text(steps), hrefs, texts, nofollow, notes, hides, noscript_size)


def read_text(node: LexborNode) -> str:
    path = [node]
    while parent := path[-1].parent:
        path.append(parent)
    elements = [each for each in reversed(path) if each.is_element_node]
    state = reduce(lambda state, element: state_of(element, state), elements, 0) & rules.PREFORMATTED
    return _text([(node, state)] if node.is_text_node else list(_walk(node, state)))


def clean_text(text: str) -> str:
    """The text on one line, with single spaces and without the characters that no reader sees."""
    return " ".join(text.translate(_DROPS).split())


def state_of(element: LexborNode, parent: int = 0) -> int:
    attributes, none = element.attributes, rules.Rule()
    tag = rules.TAGS.get(element.tag or "", none)
    found = [tag]
    for name in attributes.keys() & rules.ATTRIBUTES.keys():
        found += [] if "until-found" in _words(attributes[name] or "") else [rules.ATTRIBUTES[name]]
    if style := attributes.get("style"):
        declarations = b"".join(style.encode().lower().split()).decode().split(";")
        found += [rules.STYLES.get(declaration.partition("!")[0], none) for declaration in declarations]
    state = parent & rules.INHERITED
    for clears, sets in [*found, tag] if tag.clears & rules.HIDDEN else found:
        state = state & ~clears | sets
    return state | rules.GONE if state & (rules.UNSEEN | rules.HIDDEN | rules.CLOSED) else state


def _walk(root: LexborNode, state: int, stop_at: int = 0) -> Iterator[tuple[LexborNode | None, int]]:
    """Each element and text under `root` with its state, and None with an element's state where that ends."""
    stack = [(root.iter(include_text=True), state)]
    while stack:
        children, state = stack[-1]
        if (node := next(children, None)) is None:
            stack.pop()
            yield None, state
        elif node.is_text_node:
            yield node, state
        elif node.is_element_node and not (own := state_of(node, state)) & stop_at:
            stack.append((node.iter(include_text=True), own))
            yield node, own


def _text(steps: list[tuple[LexborNode | None, int]]) -> str:
    parts = []
    for node, state in steps:
        if state & rules.GONE:
            continue
        if node is not None and node.is_text_node:
            text = "" if state & rules.INVISIBLE else node.text_content or ""
            parts.append(text.translate(_TRANSLATIONS[state & rules.PREFORMATTED]))
        elif node is not None and state & rules.BREAK:
            parts.append("\n" if state & rules.KEEPS_LINES else _BLOCK_END)
        elif state & rules.BLOCK:
            parts.append(_BLOCK_END)
    return _GAP.sub(_gap, _BLOCK_END + "".join(parts).rstrip("\0\1 \t\n")).removeprefix("\n").rstrip("\n")


def _gap(found: re.Match[str]) -> str:
    gap = found[0].replace(_LOOSE, "")
    kept = gap.rpartition("\n")[2].rpartition(_BLOCK_END)[2]
    return ("\n" if _BLOCK_END in gap else "\n" * gap.count("\n")) + kept or " "


def _anchor(link: LexborNode) -> str:
    steps = list(_walk(link, 0, stop_at=rules.HREF | rules.GONE))
    alts = (_value(node, "alt") for node, _ in [(link, 0), *steps] if node is not None and node.is_element_node)
    return clean_text(_text(steps) or next(filter(None, alts), ""))


def _value(element: LexborNode, attribute: str) -> str:
    return element.attrs.get(attribute) or ""


def _words(value: str) -> set[str]:
    return set(re.split(r"[\s,]", value.encode().lower().decode(), flags=re.ASCII))
