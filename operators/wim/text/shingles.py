"""Texts as sets of hashed shingles. The hashes are stored, so they depend on no process or library version."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray

from operators.tokens import words
from operators.wim.arrays import Ints, Mask, ranges, run_starts

Hashes = NDArray[np.uint64]

_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Shingles:
    """A set of hashes for each text, sorted, one set after another."""

    sizes: Ints
    hashes: Hashes

    def __iter__(self) -> Iterator[Hashes]:
        return iter(np.split(self.hashes, np.cumsum(self.sizes))[:-1])


def shingle_sets(texts: pl.Series, size: int = 5) -> Shingles:
    """Each text's runs of `size` words. A shorter text is one shingle, and a text without words has none."""
    lists = words(texts)
    lengths = lists.list.len().to_numpy().astype(np.int64)
    codes, hashes = code_words(lists)

    # Zeros after a short text keep its one run from reaching into the next text.
    spans = np.maximum(lengths, size)
    padded = np.zeros(spans.sum() + size, np.uint64)
    padded[:-size][_leading(lengths, spans)] = hashes.take(codes)
    runs = padded[:-size].copy()
    for shift in range(1, size):
        runs *= _ODD
        runs += padded[shift : shift - size]
    counts = np.where(lengths > 0, spans - size + 1, 0)
    return _distinct(counts, mix(runs[_leading(counts, spans)]))


def mix(values: Hashes) -> Hashes:
    """SplitMix64's finaliser: a bijection in which every bit of the input moves every bit of the output."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def code_words(lists: pl.Series) -> tuple[Ints, Hashes]:
    """For lists of words, a small number for each word in turn, and the hash that each number stands for."""
    coded = lists.explode(empty_as_null=False).cast(pl.Categorical(pl.Categories.random()))
    vocabulary = coded.unique().to_frame("word").sort(pl.col("word").to_physical())["word"]
    return coded.to_physical().to_numpy(), _hash_words(vocabulary.cast(pl.String))


def hash_texts(texts: pl.Series) -> Hashes:
    digests = [blake2b(text, digest_size=8).digest() for text in texts.cast(pl.Binary).to_list()]
    return np.frombuffer(b"".join(digests), "<u8")


def _hash_words(vocabulary: pl.Series) -> Hashes:
    """Zobrist hashing: the sum of a random number for each byte at its place. Words are too many to digest singly."""
    sizes = vocabulary.str.len_bytes().to_numpy().astype(np.int64)
    letters = np.frombuffer(vocabulary.str.join("").item().encode(), np.uint8)
    keys = mix(((ranges(np.ones_like(sizes), sizes) << 8 | letters).view(np.uint64)) * _ODD)
    return mix(np.add.reduceat(keys, np.cumsum(sizes) - sizes))


def _leading(counts: Ints, spans: Ints) -> Mask:
    """The first few places of each span."""
    return np.tile([True, False], len(spans)).repeat(np.column_stack([counts, spans - counts]).ravel())


def _distinct(sizes: Ints, hashes: Hashes) -> Shingles:
    bounds = np.concatenate([[0], np.cumsum(sizes)])
    for first, end in pairwise(bounds.tolist()):
        hashes[first:end].sort()
    fresh = run_starts(hashes)
    fresh[bounds[:-1][sizes > 0]] = True
    repeats = np.diff(np.searchsorted(np.flatnonzero(~fresh), bounds))
    return Shingles(sizes - repeats, hashes[fresh])
