"""HTML: a page's title, the text that a reader sees, and its links."""

import logging
import re
from collections import Counter
from functools import cache

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.parsing.document import Document, Links, Source, Wanted
from crawler.parsing.encoding import decode_html, html_in_utf8
from crawler.parsing.html import rules, walk
from crawler.parsing.html.reading import Reading
from crawler.parsing.html.repairs import repair
from crawler.parsing.html.walk import clean_text as clean_text
from crawler.parsing.html.xhtml import as_html
from crawler.parsing.links import resolve_links, targets_of
from crawler.parsing.media_types import HTML, XHTML
from crawler.web.directives import directives_in, refresh_target

try:
    from crawler.parsing.html import native as _walker

    _why_slow = None
except ImportError as error:
    from crawler.parsing.html import walk as _walker  # type: ignore[no-redef]

    _why_slow = str(error) if "selectolax" in str(error) else "flow was installed without a C compiler"

BLOCKS = frozenset(tag for tag, rule in rules.TAGS.items() if rule.sets & (rules.BLOCK | rules.BREAK))

_MOST_REPAIRS = 4
_URL_ATTRIBUTE = re.compile(
    r"""href | src | action | formaction | poster | cite | background | longdesc | xlink:href | (?:ng|nitro-lazy)-src
      | data- (?:[\w-]+-)? (?:src|href|url|poster|original) (?:-(?:retina|large|small|mobile|desktop|hd|2x))?
      | data- (?:lazy|lazyload|echo|bg|background|background-image|zoom-image|large_image|orig-file|large-file)""",
    re.VERBOSE,
)


def parse(source: Source) -> Document:
    wanted = source.wanted
    is_xhtml = source.media_type == XHTML
    markup = (html_of(source) or "").encode() if is_xhtml else html_in_utf8(source.body, source.content_type)
    tree, reading = _read(markup, wanted.links and wanted.anchors)
    document = Document(reading.title, reading.text)
    for tag, name, equivalent, content, _ in reading.notes:
        if tag == "meta" and (name or equivalent).strip().lower() in ("robots", "x-robots-tag", wanted.agent):
            document.directives |= directives_in(content)
    if wanted.links:
        document.links = _links(tree, reading, source.url, wanted)
    return document


def html_of(source: Source) -> str | None:
    """The value of the column `html`: the decoded markup, or None if the body is not HTML."""
    if (kind := source.media_type) not in (HTML, XHTML):
        return None
    html = decode_html(source.body, source.content_type)
    return as_html(html) if kind == XHTML else html


def parse_html(html: str) -> LexborHTMLParser:
    """The tree of a value of the column `html`, as a visitor would see it. Raises `Unreadable` past a limit."""
    return _read(html.encode(errors="replace"), anchors=False)[0]


def visible_text(node: LexborNode) -> str:
    """What a reader sees in a node, with a line for each block. The node itself counts as shown."""
    return _walker.read_text(node)


def is_hidden(element: LexborNode) -> bool:
    """Whether its own tag, attributes or inline style keep an element from the reader."""
    return element.is_element_node and bool(walk.state_of(element) & (rules.GONE | rules.INVISIBLE))


def holds_url(attribute: str) -> bool:
    """Whether an attribute of this name holds one URL, in HTML itself or for the scripts that load images late."""
    return bool(_URL_ATTRIBUTE.fullmatch(attribute))


@cache
def warn_if_slow() -> None:
    """An operator that reads pages calls this as it starts. Only the first call in a process says anything."""
    if _why_slow:
        logging.getLogger("flow").warning(
            f"pages are read far more slowly than they could be, because {_why_slow}; see docs/web-formats.md"
        )


def _read(markup: bytes, anchors: bool) -> tuple[LexborHTMLParser, Reading]:
    tree = _walker.build_tree(markup)
    reading = _walker.read_page(tree, anchors)
    for _ in range(_MOST_REPAIRS):
        if not repair(tree, reading, visible_text):
            break
        reading = _walker.read_page(tree, anchors)
    return tree, reading


def _links(tree: LexborHTMLParser, reading: Reading, url: str, wanted: Wanted) -> Links:
    base, refreshes = None, []
    for tag, _, equivalent, content, href in reading.notes:
        if tag == "base" and href and base is None:
            base = targets_of(url, [href])[href] or url
        elif equivalent and equivalent.lower() == "refresh" and (target := refresh_target(content)):
            refreshes.append(target)
    hrefs = reading.hrefs + refreshes
    anchors = reading.anchors + [""] * len(refreshes) if wanted.anchors else None
    links, targets = resolve_links(url, base or url, hrefs, anchors)
    if reading.nofollow:
        barred, every = Counter(map(targets.get, reading.nofollow)), Counter(map(targets.get, hrefs))
        links.nofollow = {target for target, count in barred.items() if target and count == every[target]} - {url}
    if wanted.follow:
        inside = [] if wanted.follow.startswith("$") else _hrefs_in(tree.css(wanted.follow))
        links.chosen = {target for href in inside + refreshes if (target := targets.get(href.partition("#")[0]))}
    return links


def _hrefs_in(elements: list[LexborNode]) -> list[str]:
    """Elements may be nested, and each node is visited once."""
    nodes: dict[int, LexborNode] = {}
    for element in elements:
        if element.mem_id not in nodes:
            nodes.update((node.mem_id, node) for node in element.traverse())
    return [href for node in nodes.values() if node.is_element_node and (href := node.attrs.get("href"))]
