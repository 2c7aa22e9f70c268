"""Texts as sets of hashed shingles. The hashes are stored, so they depend on no process or library version."""

from hashlib import blake2b

import numpy as np
import polars as pl
from numpy.typing import NDArray

from operators.tokens import words
from operators.wim.arrays import Ints, owners, ranges, run_starts

Hashes = NDArray[np.uint64]

_ODD = np.uint64(0x9E3779B97F4A7C15)


def shingle_sets(texts: pl.Series, size: int = 5) -> pl.Series:
    """For each text, the sorted, distinct 64-bit hashes of its runs of `size` words.

    A shorter text is one shingle, and a text without words has none.
    """
    lists = words(texts)
    lengths = lists.list.len().to_numpy().astype(np.int64)
    text = np.repeat(np.arange(len(lists), dtype=np.uint32), lengths)

    # Zeros after each text keep a run from reaching into the next one.
    places = np.arange(len(text)) + text.astype(np.int64) * size
    padded = np.zeros(len(text) + (len(lists) + 1) * size, np.uint64)
    codes, hashes = code_words(lists)
    padded[places] = hashes[codes]
    runs = padded[:-size].copy()
    for shift in range(1, size):
        runs *= _ODD
        runs += padded[shift : shift - size]
    runs = mix(runs)

    firsts = np.cumsum(lengths + size) - lengths - size
    counts = np.where(lengths > 0, np.maximum(lengths - size + 1, 1), 0)
    return _as_lists([_distinct(runs[first : first + count]) for first, count in zip(firsts, counts, strict=True)])


def jaccard(left: pl.Series, right: pl.Series) -> NDArray[np.float64]:
    """Row by row, the shingles that two sets share over those in either. Empty sets score 0."""
    shared = left.list.set_intersection(right).list.len().to_numpy()
    either = left.list.len().to_numpy() + right.list.len().to_numpy() - shared
    return np.asarray(shared / np.maximum(either, 1), np.float64)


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


def _as_lists(sets: list[Hashes]) -> pl.Series:
    """Polars is very slow to make a list column from separate arrays, so they are joined and grouped again."""
    sizes = np.array([len(each) for each in sets], np.int64)
    entries = pl.DataFrame({"text": owners(sizes), "shingles": np.concatenate([np.zeros(0, np.uint64), *sets])})
    filled = entries.set_sorted("text").group_by("text", maintain_order=True).agg("shingles")["shingles"]
    return filled.append(pl.Series([[]], dtype=filled.dtype)).gather(np.where(sizes > 0, np.cumsum(sizes > 0) - 1, -1))


def _distinct(hashes: Hashes) -> Hashes:
    hashes = np.sort(hashes)
    return hashes[run_starts(hashes)]
