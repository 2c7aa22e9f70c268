"""What the two readers have in common: their result and their limits."""

from typing import NamedTuple

from crawler.parsing.document import Unreadable

MAX_NESTING = 10_000
MAX_ATTRIBUTES = 10_000
MAX_NODES = 3_000_000

_PAST = {
    "nesting": f"its tags are nested over {MAX_NESTING:,} deep",
    "attributes": f"one of its tags has over {MAX_ATTRIBUTES:,} attributes",
    "nodes": f"it has over {MAX_NODES:,} elements, attributes and texts",
    "time": "its markup is so tangled that parsing it takes too long",
    "memory": "there is not enough memory to parse it",
}

Note = tuple[str, str, str, str, str]
"""An element's tag, and its attributes name, http-equiv, content and href."""


class Reading(NamedTuple):
    title: str | None
    text: str
    hrefs: list[str]
    """Every link as the page spells it, without its fragment."""
    anchors: list[str]
    """One for each of `hrefs`, if they were asked for."""
    nofollow: list[str]
    """Those of `hrefs` with rel="nofollow"."""
    notes: list[Note]
    hides: bool
    """An attribute or a style hides something."""
    noscript_size: int
    """The bytes of text inside <noscript>."""


def past(limit: str) -> Unreadable:
    return Unreadable(_PAST[limit])
