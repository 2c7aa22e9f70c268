"""From a page's bytes to its title, the text that a reader sees, and its links."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode
from w3lib.encoding import html_to_unicode

from crawler.parsing.document import Unreadable as Unreadable
from crawler.parsing.links import PageLinks, find_links

MAX_NESTING = 10_000
HTML_TYPES = frozenset({"text/html", "application/xhtml+xml"})
TEXT_TYPES = frozenset({"text/plain", "text/markdown"})

_BLOCKS = (
    "div|p|li|td|tr|dd|dt|ul|br|h[1-6r]|th|table|pre|section|dl|ol|nav|address|article|aside|blockquote|button|caption|"
    "center|details|dialog|fieldset|figcaption|figure|footer|form|header|legend|main|menu|option|summary|textarea"
)
# The last choice alone would do. What comes before it disposes of the usual tags at half the cost.
_BLOCK_TAG = re.compile(
    rf"<(?=/?+(?!a[ >]|span|code|em>|i[ >m]|b>)(?:(?:{_BLOCKS})[ >]|(?![a-z]++[ >])(?i:{_BLOCKS})[\s/>]))".encode()
)
_BREAK = "\f"
_SPACES = re.compile("  +")

_NESTING_TAG = re.compile(
    rb"<(/?)(?!(?:a|p|li|d[dt]|t[dhr]|[bhw]b?r|img|input|link|meta|option|area|col|source)\b)[a-z][^<>]*+(?<!/)>",
    re.IGNORECASE,
)
_LOOKS_LIKE_HTML = re.compile(rb"<(?:!doctype html|html|head|body|title|div|p|a|h1|br|table)[\s>]", re.IGNORECASE)
_UNSEEN_OR_PRE = "script,style,noscript,title,iframe,noembed,noframes,[hidden],pre"


@dataclass(slots=True)
class Page:
    title: str | None
    text: str
    """A line for each block, with single spaces between words. A plain text file is given as it is."""
    html: str | None
    """The decoded source, or None for a plain text file."""
    links: PageLinks = field(default_factory=PageLinks)


def media_type(content_type: str | None) -> str:
    return (content_type or "").partition(";")[0].strip().lower()


def is_page(content_type: str | None) -> bool:
    """Whether a body of this type is HTML or plain text. One without a type may be."""
    kind = media_type(content_type)
    return not kind or kind in HTML_TYPES or kind in TEXT_TYPES


def decode(body: bytes, content_type: str | None) -> str:
    """By the byte-order mark, else the header, else the page's own declaration."""
    return html_to_unicode(content_type, body)[1]


def is_html(body: bytes, content_type: str | None) -> bool:
    kind = media_type(content_type)
    return kind not in TEXT_TYPES if kind else bool(_LOOKS_LIKE_HTML.search(body, 0, 2048))


def parse_page(
    body: bytes,
    content_type: str | None,
    url: str,
    *,
    links: bool = True,
    anchors: bool = True,
    follow: str | None = None,
    trim: Callable[[LexborNode], LexborNode] | None = None,
) -> Page:
    """Read an HTML or text page that came from `url`, an absolute http or https URL. Raises `Unreadable`.

    Links cost about a third of the time, and their anchors much of that. `follow` is a CSS selector for `Links.chosen`.
    `trim` may remove parts of the body, and returns the element whose text is wanted.
    """
    source = decode(body, content_type)
    if not is_html(body, content_type):
        return Page(None, source, None)
    tree = parse_tree(source.encode(errors="replace"))
    title = tree.css_first("title:not(svg *)")
    page = Page(" ".join(title.text().replace(_BREAK, "").split()) if title else None, "", source)
    if links:
        page.links = find_links(tree, url, anchors, follow)
    if tree.body:
        page.text = _visible_text(trim(tree.body) if trim else tree.body)
    return page


def parse_tree(markup: bytes) -> LexborHTMLParser:
    """The tree of UTF-8 markup, with a form feed before each tag of a block. Raises `Unreadable`."""
    check_nesting(markup)
    # A form feed is white space to the parser, so the tree keeps its shape. Marking the blocks in the tree instead
    # costs three times as much.
    return LexborHTMLParser(b"\f<".join(_BLOCK_TAG.split(markup)), options=LexborDocumentOptions.WO_EVENTS)


def check_nesting(markup: bytes) -> None:
    """The parser's time grows with the square of the depth."""
    if len(markup) > 3 * MAX_NESTING and _rough_depth(markup) > MAX_NESTING:
        steps = [-1 if slash else 1 for slash in _NESTING_TAG.findall(markup)]
        if max(accumulate(steps), default=0) > MAX_NESTING:
            raise Unreadable(f"its tags are nested over {MAX_NESTING:,} deep")


def _rough_depth(markup: bytes) -> int:
    """Too high, since it takes every "<" but those of end tags to open an element, but ten times as quick."""
    depth = deepest = 0
    for start in range(0, len(markup), MAX_NESTING):
        closed = markup.count(b"</", start, start + MAX_NESTING + 1)
        opened = markup.count(b"<", start, start + MAX_NESTING) - closed
        deepest, depth = max(deepest, depth + opened), max(0, depth + opened - closed)
    return deepest


def _visible_text(body: LexborNode) -> str:
    has_pre = False
    for node in body.css(_UNSEEN_OR_PRE):
        if (tag := node.tag) == "pre" and "hidden" not in node.attrs:
            has_pre = True
        elif tag != "body":  # some pages hide it until their scripts have run
            node.decompose(recursive=False)
    for node in body.css("pre:not(pre *)") if has_pre else ():
        node.insert_before(node.text().replace("\n", _BREAK))
        node.decompose(recursive=False)
    return _lines(body.text_lexbor())


def _lines(text: str) -> str:
    """Splitting into words and joining them again would take twice as long."""
    for space in "\n\t\r\xa0":
        text = text.replace(space, " ")
    return _SPACES.sub(" ", "\n".join(filter(None, map(str.strip, text.split(_BREAK)))))
