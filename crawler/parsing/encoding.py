"""From a body's bytes to text, as a browser decodes them."""

import codecs

from frostwork.encoding import autodetect_encoding
from w3lib.encoding import html_body_declared_encoding, html_to_unicode, http_content_type_encoding, read_bom


def decode_html(body: bytes, content_type: str | None) -> str:
    """By the byte-order mark, else the header, else the page's own declaration, else a guess."""
    return _decode(body, _html_encoding(body, content_type))


def decode_text(body: bytes, content_type: str | None) -> str:
    """By the byte-order mark, else the header, else a guess. A <meta> tag in a text is only text."""
    return _decode(body, http_content_type_encoding(content_type) or _guess(body))


def html_in_utf8(body: bytes, content_type: str | None) -> bytes:
    """Most pages need no decoding. Invalid bytes are left for whoever decodes the parts that are used."""
    encoding = read_bom(body)[0] or _html_encoding(body, content_type)
    return body.removeprefix(codecs.BOM_UTF8) if encoding == "utf-8" else _decode(body, encoding).encode()


def _html_encoding(body: bytes, content_type: str | None) -> str:
    return http_content_type_encoding(content_type) or html_body_declared_encoding(body) or _guess(body)


def _decode(body: bytes, encoding: str) -> str:
    return html_to_unicode(f"charset={encoding}", body)[1]


def _guess(body: bytes) -> str:
    """As Firefox guesses, except that a few stray bytes do not outvote sound UTF-8."""
    guess = autodetect_encoding(body).lower()
    if guess == "utf-8" or body.isascii():
        return guess
    text = body.decode(errors="replace")
    return "utf-8" if 4 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore")) else guess
