"""The word index: each page's words as numbers, turned into a bitmap of pages for each word that is asked about."""

import html
from collections.abc import Iterator, Sequence
from zlib import crc32

import numpy as np
import polars as pl
from numpy.typing import NDArray

from operators.dipre.values import Values
from operators.tokens import words

_NUMBER = np.dtype("<u4")
_FILTER_BITS = 22


def index_pages(sources: pl.Series) -> list[bytes]:
    """Each page's distinct words. Every tag parts words here, as neighbouring elements may hold different fields."""
    chunks = (
        sources.str.replace_all(r"(?:<[^<>]*>\s*)+|\n\s*", " ")
        .str.split(" ")
        .to_frame("chunk")
        .with_row_index("page")
        .explode("chunk")
    )
    # Pages share most of what stands between their spaces, so each distinct chunk is tokenized once.
    distinct = chunks.select(pl.col("chunk").unique())
    plain = distinct["chunk"]
    if (escaped := plain.str.contains("&", literal=True).fill_null(False).arg_true()).len():
        plain = plain.clone().scatter(escaped, [html.unescape(chunk) for chunk in plain.gather(escaped)])
    vocabulary = _numbered(distinct.with_columns(word=words(plain)))
    pairs = chunks.join(vocabulary, on="chunk").select(pl.col("page").cast(pl.UInt64) * 2**32 + pl.col("word"))
    postings = pairs.to_series().unique().sort().to_numpy()
    edges = np.searchsorted(postings, np.arange(1, len(sources), dtype=np.uint64) << np.uint64(32))
    return [numbers.tobytes() for numbers in np.split(postings.astype(_NUMBER), edges)]


def _numbered(lists: pl.DataFrame) -> pl.DataFrame:
    """A row for each word of each list. Numbers are stored, so they cannot be Polars's hashes, which may change."""
    rows = lists.explode("word").drop_nulls("word")
    distinct = rows["word"].unique()
    numbers = pl.Series(list(map(crc32, distinct.cast(pl.Binary).to_list())), dtype=pl.UInt32)
    return rows.join(distinct.to_frame().with_columns(number=numbers), on="word").with_columns(word="number")


class Query:
    """Finds the pages that hold every word of a tuple. A tuple without words may be anywhere."""

    def __init__(self, tuples: Sequence[Values]) -> None:
        lists = pl.DataFrame({"word": words(pl.Series([" ".join(values) for values in tuples], dtype=pl.String))})
        needs = _numbered(lists.with_row_index("tuple"))
        self._words, rows = np.unique(needs["word"].to_numpy(), return_inverse=True)
        # Each tuple also needs the last row of the bitmap, which every page has, so that none needs nothing.
        owners = np.concatenate([needs["tuple"].to_numpy(), np.arange(len(tuples))])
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
