"""Texts as sets of hashed shingles. The hashes are stored, so they depend on no process or library version."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b
from itertools import pairwise

import numpy as np
import polars as pl

from operators.arrays import Ints, Mask, run_starts
from operators.text.word_hashes import ODD, Hashes, hash_words, mix


@dataclass(frozen=True)
class Shingles:
    """A set of hashes for each text, sorted, one set after another."""

    sizes: Ints
    hashes: Hashes

    def __iter__(self) -> Iterator[Hashes]:
        return iter(np.split(self.hashes, np.cumsum(self.sizes))[:-1])


def shingle_sets(texts: pl.Series, size: int = 5) -> Shingles:
    """Each text's runs of `size` words. A shorter text is one shingle, and a text without words has none."""
    lengths, hashes = hash_words(texts)

    # Zeros after a short text keep its one run from reaching into the next text.
    spans = np.maximum(lengths, size)
    padded = np.zeros(spans.sum() + size, np.uint64)
    padded[:-size][_leading(lengths, spans)] = hashes
    runs = padded[:-size].copy()
    for shift in range(1, size):
        runs *= ODD
        runs += padded[shift : shift - size]
    counts = np.where(lengths > 0, spans - size + 1, 0)
    shingles = mix(runs[_leading(counts, spans)])
    sizes, fresh = sort_each(counts, shingles)
    return Shingles(sizes, shingles[fresh])


def hash_texts(texts: pl.Series) -> Hashes:
    digests = [blake2b(text, digest_size=8).digest() for text in texts.cast(pl.Binary).to_list()]
    return np.frombuffer(b"".join(digests), "<u8")


def _leading(counts: Ints, spans: Ints) -> Mask:
    """The first few places of each span."""
    return np.tile([True, False], len(spans)).repeat(np.column_stack([counts, spans - counts]).ravel())


def sort_each(sizes: Ints, hashes: Hashes) -> tuple[Ints, Mask]:
    """Sorts each text's hashes in place. Gives the number of distinct ones in each, and the first place of each."""
    bounds = np.concatenate([[0], np.cumsum(sizes)])
    for first, end in pairwise(bounds.tolist()):
        hashes[first:end].sort()
    fresh = run_starts(hashes)
    fresh[bounds[:-1][sizes > 0]] = True
    return sizes - np.diff(np.searchsorted(np.flatnonzero(~fresh), bounds)), fresh
