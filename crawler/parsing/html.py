"""HTML: a page's title, the text that a reader sees, and its links."""

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from crawler.parsing import page
from crawler.parsing.document import Document, Source
from crawler.parsing.encoding import decode_html
from crawler.parsing.media_types import NAMED


def parse(source: Source) -> Document:
    wanted = source.wanted
    read = page.parse_page(
        source.body, source.content_type, source.url, links=wanted.links, anchors=wanted.anchors, follow=wanted.follow
    )
    return Document(read.title, read.text, read.links, read.links.directives)


def html_of(source: Source) -> str | None:
    """The value of the column `html`: the decoded markup, or None if the body is not HTML."""
    return decode_html(source.body, source.content_type) if source.media_type in NAMED["html"] else None


def parse_html(html: str) -> LexborHTMLParser:
    """The tree of a value of the column `html`. Raises `Unreadable` if it is past a limit."""
    page.check_nesting(markup := html.encode(errors="replace"))
    return LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)


def visible_text(node: LexborNode) -> str:
    """What a reader sees in an element, with a line for each block. The element itself counts as shown."""
    return page.parse_page(f"<body>{node.inner_html}".encode(), "text/html; charset=utf-8", "", links=False).text
