"""Texts as bags of hashed terms. A term is a word, a shingle or a whole text, as the method requires."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from operators.arrays import Ints, chunks, owners
from operators.text.minhash import Banding
from operators.text.shingles import hash_texts, shingle_sets, sort_each
from operators.text.word_hashes import Hashes, hash_words
from operators.wim.kernels.text.measure import WORD_METHODS, Measure

T = TypeVar("T")
R = TypeVar("R")

_BYTES_AT_ONCE = 1_000_000
_TERMS_AT_ONCE = 200_000
_PARITY_BITS = 512


@dataclass(frozen=True)
class Texts:
    """A row for each text. A matrix's column is a term's 63-bit hash, so texts compare without a vocabulary."""

    ids: Ints
    bags: csr_array
    """How often each term occurs."""
    prints: Hashes
    """Equal for equal bags."""
    bands: csr_array | None = None
    """The LSH band keys, if the measure is banded."""
    release: Callable[[], object] = lambda: None
    """If the matrices are mapped from files, this lets go of the parts that have been read. They stay readable."""

    def __len__(self) -> int:
        return len(self.ids)

    def rows_from(self, first: int) -> Ints:
        return np.arange(first, len(self))

    @property
    def keys(self) -> csr_array:
        """What a text is looked up by."""
        return self.bags if self.bands is None else self.bands

    def slices(self, rows: csr_array, terms: int) -> Iterator[tuple[slice, csr_array]]:
        """One of its matrices, in parts of about this many terms. Only the present part takes memory."""
        for part in chunks(sizes_of(rows) + 1, terms):
            bounds = rows.indptr[part.start : part.stop + 1]
            span = slice(bounds[0], bounds[-1])
            yield part, matrix(np.diff(bounds), rows.indices[span], rows.data[span])
            self.release()

    @cached_property
    def parities(self) -> Hashes:
        """A row of bits for each text, where each term flips one. Two rows differ in no more bits than their terms."""

        def of(rows: slice) -> Hashes:
            bounds = self.bags.indptr[rows.start : rows.stop + 1]
            terms = self.bags.indices[bounds[0] : bounds[-1]]
            bits = owners(np.diff(bounds)) * _PARITY_BITS + (terms & _PARITY_BITS - 1)
            flips = np.bincount(bits, minlength=(len(bounds) - 1) * _PARITY_BITS)
            self.release()
            return np.packbits(flips.astype(np.uint8) & 1).view(np.uint64)

        pieces = in_threads(of, chunks(sizes_of(self.bags) + _PARITY_BITS, _TERMS_AT_ONCE))
        return np.concatenate([np.zeros(0, np.uint64), *pieces]).reshape(-1, _PARITY_BITS // 64)


def to_texts(ids: pl.Series, texts: pl.Series, measure: Measure, banding: Banding | None = None) -> list[Texts]:
    """The texts, in consecutive pieces. A measure that is banded needs its banding."""
    texts = texts.cast(pl.String).fill_null("")
    pieces = [(ids[rows], texts[rows]) for rows in chunks(texts.str.len_bytes().to_numpy(), _BYTES_AT_ONCE)]
    return in_threads(partial(_piece, measure, banding), pieces)


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """For work that Polars, numpy and SciPy do without the interpreter's lock."""
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(function, items))


def matrix(sizes: Ints, terms: Ints, counts: Ints | None = None) -> csr_array:
    """Rows of the given sizes. Their terms must be sorted and distinct."""
    bounds = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
    counts = np.ones(len(terms), np.uint8) if counts is None else counts
    return csr_array((counts, terms, bounds), shape=(len(sizes), np.iinfo(np.int64).max))


def sizes_of(rows: csr_array) -> Ints:
    return np.asarray(np.diff(rows.indptr))


def sizes_at(rows: csr_array, chosen: Ints) -> Ints:
    return np.asarray(rows.indptr[chosen + 1] - rows.indptr[chosen])


def _piece(measure: Measure, banding: Banding | None, piece: tuple[pl.Series, pl.Series]) -> Texts:
    ids, texts = piece
    bands = None
    if measure.method in WORD_METHODS:
        bags = _word_bags(texts)
    elif measure.method == "total":
        bags = matrix((texts != "").to_numpy().astype(np.int64), _terms(hash_texts(texts.filter(texts != ""))))
    else:
        sets = shingle_sets(texts, measure.shingle_size)
        bags, filled = matrix(sets.sizes, _terms(sets.hashes)), sets.sizes > 0
        if banding:
            keys = np.sort(banding.keys(sets)[filled])
            bands = matrix(filled * keys.shape[1], _terms(keys.ravel()))
    return Texts(ids.cast(pl.Int64).to_numpy(), bags, _prints(bags), bands)


def _word_bags(texts: pl.Series) -> csr_array:
    lengths, hashes = hash_words(texts)
    sizes, fresh = sort_each(lengths, hashes)
    counts = np.diff(np.flatnonzero(fresh), append=len(hashes)).astype(np.uint32)
    return matrix(sizes, _terms(hashes[fresh]), counts)


def _terms(hashes: Hashes) -> Ints:
    return (hashes >> np.uint64(1)).view(np.int64)


def _prints(bags: csr_array) -> Hashes:
    sums = np.zeros(bags.nnz + 1, np.uint64)
    np.cumsum(bags.indices.view(np.uint64) * bags.data, out=sums[1:])
    return np.asarray(np.diff(sums[bags.indptr]))
