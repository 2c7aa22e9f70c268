"""The plain values that pass between the steps."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from os.path import commonprefix
from typing import NamedTuple, Protocol

from operators.dipre.values import Values

SNIPPET = 240


@dataclass(frozen=True)
class Relation:
    """What the user asked for."""

    fields: tuple[str, ...]
    key: tuple[int, ...]
    """The positions of the fields that determine the rest."""
    seeds: tuple[Values, ...]
    wrong: tuple[Values, ...] = ()
    expressions: Mapping[str, str] = field(default_factory=dict)
    min_confidence: float = 0.5


class Match(NamedTuple):
    """A tuple that a pattern has read from a page."""

    url: str
    values: Values
    position: int
    """Where on the page it is. Two patterns that read the same position are rivals."""
    listing: int
    """The same for the records of one list or table on the page."""
    snippet: str
    end: int = 0
    """Where its last field is, in a mode that reads lines. Patterns that share this are rivals too."""


class Wording(NamedTuple):
    """A pattern as people read it."""

    order: tuple[int, ...]
    prefix: str
    middles: tuple[str, ...]
    suffix: str


class Pattern(Hashable, Protocol):
    """A frozen dataclass, which each mode defines in its own way."""

    @property
    def url_prefix(self) -> str: ...

    def wording(self) -> Wording: ...


@dataclass(frozen=True, slots=True)
class Evidence:
    pattern: Pattern
    match: Match


@dataclass(frozen=True)
class Belief:
    """A tuple of the result."""

    values: Values
    confidence: float
    iteration: int
    evidence: Sequence[Evidence]
    """Best first. An example that no pattern reads has none."""

    @cached_property
    def sites(self) -> frozenset[str]:
        return frozenset(site_of(evidence.match.url) for evidence in self.evidence)


@dataclass(frozen=True)
class Accepted:
    pattern: Pattern
    support: int
    """How many distinct known tuples it reads."""
    confidence: float
    iteration: int


@dataclass(frozen=True)
class Verdict:
    """What is believed after an iteration."""

    beliefs: Mapping[Values, Belief] = field(default_factory=dict)
    """By each tuple's identity."""
    patterns: Sequence[Accepted] = ()
    refusals: Sequence[str] = ()
    """Why patterns were turned down, in words."""


@lru_cache(maxsize=4096)
def site_of(url: str) -> str:
    """The start that a site's URLs share: up to the host, or the first folder of a relative path."""
    found = re.match(r"\w+://[^/]*/?|[^/]*/", url)
    return found[0] if found else ""


def folder_of(url: str) -> str:
    return url[: url.partition("?")[0].rfind("/") + 1]


def shared_start(texts: Sequence[str]) -> str:
    return commonprefix(texts)  # noqa: RUF071, as characters are meant and not folders
