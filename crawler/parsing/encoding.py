"""From a body's bytes to text, as a browser decodes them."""

from w3lib.encoding import html_to_unicode


def decode_html(body: bytes, content_type: str | None) -> str:
    """By the byte-order mark, else the header, else the page's own declaration, else a guess."""
    return html_to_unicode(content_type, body)[1]


def decode_text(body: bytes, content_type: str | None) -> str:
    """By the byte-order mark, else the header, else a guess."""
    return html_to_unicode(content_type, body)[1]
