"""From a body's bytes to text, as a browser decodes them."""

import codecs

from frostwork.encoding import autodetect_encoding
from w3lib.encoding import html_encoding, html_to_unicode, http_content_type_encoding


def decode_html(body: bytes, content_type: str | None) -> str:
    """By the byte-order mark, else the header, else the page's own declaration, else a guess."""
    return html_to_unicode(content_type, body)[1]


def html_in_utf8(body: bytes, content_type: str | None) -> bytes:
    """Most pages need no decoding. Invalid bytes are left for whoever decodes the parts that are used."""
    encoding = html_encoding(content_type, body)
    if encoding == "utf-8":
        return body.removeprefix(codecs.BOM_UTF8)
    return decode_html(body, f"charset={encoding}").encode()


def decode_text(body: bytes, content_type: str | None) -> str:
    """By the byte-order mark, else the header, else a guess. A <meta> tag in a text is only text."""
    return decode_html(body, f"charset={http_content_type_encoding(content_type) or autodetect_encoding(body)}")
