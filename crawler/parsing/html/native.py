"""The reader in C, from the folder c/. Importing this raises ImportError if it was not built, or cannot run."""

import os

from selectolax import lexbor
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from crawler.parsing.html import _reader, rules
from crawler.parsing.html.reading import MAX_ATTRIBUTES, MAX_NESTING, MAX_NODES, Reading, past

# Without a doctype, a copy might stay in quirks mode for the markup that replaces its content.
_EMPTY = LexborHTMLParser(b"<!doctype html>", options=LexborDocumentOptions.WO_EVENTS)


def build_tree(markup: bytes) -> LexborHTMLParser:
    tree = _EMPTY.clone()
    seconds = 2 + len(markup) / 4e6  # some thirty times what an honest page takes
    if limit := _reader.build(_document(tree), markup, MAX_NESTING, MAX_ATTRIBUTES, MAX_NODES, seconds):
        raise past(limit)
    tree.raw_html = markup
    return tree


def read_page(tree: LexborHTMLParser, anchors: bool) -> Reading:
    return Reading._make(_reader.read_page(_document(tree), anchors))


def read_text(node: LexborNode) -> str:
    return _reader.read_text(node.mem_id)


def _document(tree: LexborHTMLParser) -> int:
    assert tree.root and tree.root.parent
    return tree.root.parent.mem_id


def _character_classes() -> bytes:
    """Numbered as in c/reader.h."""
    classes = bytearray(0x10000)
    for number, characters in enumerate([rules.SPACES, "\n", rules.DROPPED], 1):
        for character in characters:
            classes[ord(character)] = number
    return bytes(classes)


if _moved := _reader.bind(
    os.fsencode(lexbor.__file__), rules.TAGS, rules.ATTRIBUTES, rules.STYLES, _character_classes()
):
    raise ImportError(f"this version of selectolax has changed {_moved}")
