"""The ways to compare two texts."""

from dataclasses import dataclass
from typing import Literal

Method = Literal["and", "or", "tfidf", "bm25", "total", "shingles", "containment"]

WORD_METHODS = ("and", "or", "tfidf", "bm25")

_LOWEST_BANDED = 0.35
"""Below this a band is one hash, which the pages of a site share through their menus, so LSH would pair them all."""


@dataclass(frozen=True)
class Measure:
    method: Method
    min_similarity: float | None = None
    shingle_size: int = 5
    relative: bool = False
    """BM25 is divided by the query's score against itself."""

    @property
    def all_or_nothing(self) -> bool:
        return self.method in ("and", "total")

    @property
    def threshold(self) -> float:
        return 1.0 if self.all_or_nothing else self.min_similarity or 0.0

    @property
    def weighted(self) -> bool:
        """Whether a score depends on counts, and on the statistics of all the documents."""
        return self.method in ("tfidf", "bm25")

    @property
    def symmetric(self) -> bool:
        return self.method in ("total", "shingles", "tfidf")

    @property
    def banded(self) -> bool:
        """Whether candidates come from MinHash LSH. If not, they come from a query's rarest terms, and none is lost."""
        return self.method == "shingles" and self.threshold >= _LOWEST_BANDED
