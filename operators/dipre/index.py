"""The word index: each page's words as numbers, turned into a bitmap of pages for each word that is asked about."""

import html
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from operators.arrays import run_starts
from operators.dipre.values import Values
from operators.text.word_hashes import hash_words

_NUMBER = np.dtype("<u4")
_FILTER_BITS = 22


def index_pages(sources: pl.Series) -> list[bytes]:
    """Each page's distinct words. Every tag parts words here, as neighbouring elements may hold different fields."""
    pages, numbers = _numbered(_unescaped(sources.str.replace_all(r"(?:<[^<>]*>[ \n]*)+", " ")))
    edges = np.searchsorted(pages, np.arange(1, len(sources)))
    return [some.tobytes() for some in np.split(numbers, edges)]


def _unescaped(texts: pl.Series) -> pl.Series:
    entities = sorted(texts.str.extract_all(r"&#?[0-9A-Za-z]{1,32};?").explode().drop_nulls().unique(), reverse=True)
    return texts.str.replace_many(entities, list(map(html.unescape, entities)), leftmost=True) if entities else texts


def _numbered(texts: pl.Series) -> tuple[NDArray[np.int64], NDArray[np.uint32]]:
    """The distinct pairs of a text's position and the number of a word in it, in order.

    Two words with one number only cost a look at a page.
    """
    counts, hashes = hash_words(texts)
    positions = np.repeat(np.arange(len(texts), dtype=np.uint64), counts)
    pairs = np.sort(positions << np.uint64(32) | hashes >> np.uint64(32))
    pairs = pairs[run_starts(pairs)]
    return (pairs >> np.uint64(32)).astype(np.int64), pairs.astype(_NUMBER)


class Query:
    """Finds the pages that hold every word of a tuple. A tuple without words may be anywhere."""

    def __init__(self, tuples: Sequence[Values]) -> None:
        needers, needs = _numbered(pl.Series([" ".join(values) for values in tuples], dtype=pl.String))
        self._words, rows = np.unique(needs, return_inverse=True)
        # Each tuple also needs the last row of the bitmap, which every page has, so that none needs nothing.
        owners = np.concatenate([needers, np.arange(len(tuples))])
        order = np.argsort(owners, kind="stable")
        self._rows = np.concatenate([rows, np.full(len(tuples), len(self._words))])[order]
        self._starts = np.searchsorted(owners[order], np.arange(len(tuples)))
        self._filter = np.zeros(1 << _FILTER_BITS, bool)
        self._filter[self._words >> (32 - _FILTER_BITS)] = True

    def candidates(self, pages: Sequence[bytes]) -> Iterator[tuple[int, list[int]]]:
        """For each page that may hold some of the tuples: its position and theirs."""
        held = np.bitwise_and.reduceat(self._bitmap(pages)[self._rows], self._starts)
        for page in np.flatnonzero(np.unpackbits(np.bitwise_or.reduce(held), count=len(pages))).tolist():
            yield page, np.flatnonzero(held[:, page // 8] & (128 >> page % 8)).tolist()

    def _bitmap(self, pages: Sequence[bytes]) -> NDArray[np.uint8]:
        numbers = np.frombuffer(b"".join(pages), _NUMBER)
        ends = np.cumsum([len(page) // _NUMBER.itemsize for page in pages])
        hits = np.flatnonzero(self._filter[numbers >> (32 - _FILTER_BITS)])
        rows = np.searchsorted(self._words, numbers[hits]).clip(max=len(self._words) - 1)
        exact = self._words[rows] == numbers[hits]
        bitmap = np.zeros((len(self._words) + 1, len(pages)), bool)
        bitmap[rows[exact], np.searchsorted(ends, hits[exact], side="right")] = True
        bitmap[-1] = True
        return np.packbits(bitmap, axis=1)
