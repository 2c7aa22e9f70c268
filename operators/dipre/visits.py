"""What the workers do to stored pages. Neither this module nor the steps that it calls import Polars."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import zstandard
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from crawler.parsing.links import find_links
from crawler.parsing.page import Unreadable, check_nesting
from operators.dipre.layouts import Layout, match_layout
from operators.dipre.occurrences import Occurrence, find_occurrences
from operators.dipre.outline import Outline
from operators.dipre.relation import Match, shared_start
from operators.dipre.values import Values, fold

T = TypeVar("T")

MAX_TAGS = 500_000


@dataclass(frozen=True)
class Visit(Generic[T]):
    """Look for these tuples, or match these patterns, on one page."""

    url: str
    packed: bytes
    sought: Sequence[T]


def make_visits(job: tuple[Callable[[str, str, Any], list[T]], list[Visit[Any]]]) -> list[list[T] | Unreadable]:
    step, visits = job
    results: list[list[T] | Unreadable] = []
    for visit in visits:
        try:
            results.append(step(visit.url, zstandard.decompress(visit.packed).decode(), visit.sought))
        except Unreadable as reason:
            results.append(reason)
    return results


def search_page(url: str, source: str, tuples: Sequence[Values]) -> list[Occurrence]:
    """The index knows only that the words are on the page, so the phrases are checked before the tree is walked."""
    tree = _parse(source)
    text = "".join(fold(tree.root.text() if tree.root else "").split())
    squeezed = {value: "".join(fold(value).split()) for values in tuples for value in values}
    present = [values for values in tuples if all(squeezed[value] in text for value in values)]
    return find_occurrences(url, _outline(tree), present) if present else []


def match_page(url: str, source: str, layouts: Sequence[Layout]) -> list[list[Match]]:
    """Most of a site's pages lack a layout's class names or tags, which is far cheaper to see than to walk the tree."""
    likely = [layout for layout in layouts if all(needle in source for needle in layout.needles)]
    if likely:
        tree = _parse(source)
        if likely := [layout for layout in likely if tree.css_first(layout.selector)]:
            outline = _outline(tree)
    return [match_layout(url, outline, layout) if layout in likely else [] for layout in layouts]


def find_leads(url: str, source: str, sought: Sequence[None]) -> list[tuple[str, float]]:
    """The links of a page that pays. The more folders a link shares with the page, the higher its priority."""
    links = find_links(_parse(source), url, anchors=False, follow=None)
    wanted = [] if "nofollow" in links.directives else [link for link in links.urls if link not in links.nofollow]
    return [(link, max(1, shared_start([link, url]).count("/") - 2)) for link in wanted]


def _parse(source: str) -> LexborHTMLParser:
    if source.count("<") > MAX_TAGS:
        raise Unreadable(f"it has over {MAX_TAGS:,} tags")
    check_nesting(markup := source.encode())
    return LexborHTMLParser(markup, options=LexborDocumentOptions.WO_EVENTS)


def _outline(tree: LexborHTMLParser) -> Outline:
    assert tree.root, "the parser always makes an html element"
    return Outline(tree.root)
