"""A page as a tree of blocks whose leaves are lines of text. Inline elements are spans of a line."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from crawler.parsing.page import Unreadable

MAX_DEPTH = 400
LINE = "line"
"""The signature of a leaf."""

_INLINE = frozenset(
    "a abbr acronym b bdi bdo big cite code data del dfn em font i ins kbd label mark nobr q ruby s samp small span "  # noqa: SIM905
    "strike strong sub sup time tt u var wbr img picture".split()
)
_UNSEEN = frozenset(["script", "style", "noscript", "template", "svg", "iframe", "rt", "meta", "link", "-comment"])
_PASSING_CLASS = re.compile(r"\d|(?<![a-z])(odd|even|alt|active|selected|current)(?![a-z])|^(first|last)$|[<>{}&/]")
_INVISIBLE = re.compile("[\u00ad\u200b\ufeff¶\ufdd0-\ufdef]")


class Span(NamedTuple):
    start: int
    end: int
    signature: str


@dataclass(slots=True, eq=False)
class Node:
    signature: str
    """The tag, with the first class that is likely to be the same in every record: "td.price"."""
    parent: "Node | None"
    position: int
    """Its place among its parent's children."""
    first: int
    """The number of the first line that it can hold."""
    end: int = 0
    children: list["Node"] = field(default_factory=list)
    text: str = ""
    spans: list[Span] = field(default_factory=list)
    """Inner ones come before those that hold them."""

    @property
    def tag(self) -> str:
        return self.signature.partition(".")[0]

    def lineage(self) -> Iterator["Node"]:
        """This node, then its ancestors."""
        node: Node | None = self
        while node:
            yield node
            node = node.parent


class Outline:
    def __init__(self, root: LexborNode) -> None:
        self.lines: list[Node] = []
        self.blocks: defaultdict[str, list[Node]] = defaultdict(list)
        """By signature."""
        self._words: list[str] = []
        self._length = 0
        self._spaced = False
        self._spans: list[Span] = []
        self._open: list[str] = []
        self._block = Node("", None, 0, 0)
        self._read_block(root, "html", 0)

    def _read_block(self, element: LexborNode, tag: str, depth: int) -> None:
        self._end_line()
        parent = self._block
        block = self._block = Node(_signature(element, tag), parent, len(parent.children), len(self.lines))
        parent.children.append(block)
        self.blocks[block.signature].append(block)
        if tag == "pre":  # its inline elements are mostly syntax colouring, which is costly to walk and says nothing
            self._write_lines(element.text())
        else:
            self._read_children(element, depth + 1)
        self._end_line()
        block.end, self._block = len(self.lines), parent

    def _read_children(self, element: LexborNode, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise Unreadable(f"its elements are nested over {MAX_DEPTH} deep")
        for child in element.iter(include_text=True):
            tag = child.tag or "-comment"
            if tag == "-text":
                self._write(child.text_content or "")
            elif tag == "br":
                self._end_line()
            elif tag in _INLINE and not (tag == "a" and _holds_blocks(child)):
                self._read_inline(child, tag, depth)
            elif tag not in _UNSEEN:
                self._read_block(child, tag, depth)

    def _read_inline(self, element: LexborNode, tag: str, depth: int) -> None:
        signature, start, line = _signature(element, tag), self._length, len(self.lines)
        nesting = self._open.count(signature)
        self._open.append(signature)
        self._read_children(element, depth + 1)
        self._open.pop()
        start = start if line == len(self.lines) else 0
        if start < self._length:
            self._spans.append(Span(start, self._length, f"{signature}:{nesting + 1}" if nesting else signature))

    def _write(self, text: str) -> None:
        text = text if text.isascii() else _INVISIBLE.sub("", text)
        if text.isspace():
            self._spaced = True
        elif text:
            words = " ".join(text.split())
            if self._length and (self._spaced or text[0].isspace()):
                words = f" {words}"
            self._words.append(words)
            self._length += len(words)
            self._spaced = text[-1].isspace()

    def _write_lines(self, text: str) -> None:
        for number, line in enumerate(text.split("\n")):
            if number:
                self._end_line()
            self._write(line)

    def _end_line(self) -> None:
        if self._length:
            text, block, number = "".join(self._words), self._block, len(self.lines)
            spans = [Span(start + (text[start] == " "), end, signature) for start, end, signature in self._spans]
            line = Node(LINE, block, len(block.children), number, number + 1, [], text, spans)
            block.children.append(line)
            self.lines.append(line)
            self._words, self._length, self._spans = [], 0, []


def _holds_blocks(link: LexborNode) -> bool:
    """A link around a whole card is the card."""
    return any(child.tag not in _INLINE and child.tag not in _UNSEEN and child.tag != "br" for child in link.iter())


def _signature(element: LexborNode, tag: str) -> str:
    # On rows, items and the page itself a class marks a state, such as "favourite", rather than a kind.
    classes = None if tag in ("li", "tr", "body", "html") else element.attrs.get("class")
    return _with_class(tag, classes) if classes else tag


@lru_cache(maxsize=4096)
def _with_class(tag: str, classes: str) -> str:
    return next((f"{tag}.{name}" for name in classes.split() if not _PASSING_CLASS.search(name)), tag)
