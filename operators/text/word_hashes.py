"""The tokenizer's words as 64-bit hashes. These are stored, so they depend on no process or library version."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from operators.arrays import ranges
from operators.text.tokens import spaced

Hashes = NDArray[np.uint64]

ODD = np.uint64(0x9E3779B97F4A7C15)
_LOW_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)


def hash_words(texts: pl.Series) -> tuple[NDArray[np.int64], Hashes]:
    """How many words each text has, and the hash of each word in turn.

    No string is made for a word. Its bytes are read eight at a time, for all words at once, from where they lie.
    """
    plain = spaced(texts.cast(pl.String).fill_null(""))
    joined = b" ".join([b"", *plain, b" " * 8])
    in_word = np.frombuffer(joined, np.uint8) != ord(" ")
    edges = np.flatnonzero(in_word[1:] != in_word[:-1])
    starts, lengths = edges[::2] + 1, edges[1::2] - edges[::2]
    eights = np.ndarray(len(joined) - 7, "<u8", joined, strides=1)
    values = eights[starts] & _LOW_BYTES.take(lengths, mode="clip")

    long = np.flatnonzero(lengths > 8)
    parts = (lengths[long] - 1) >> 3
    firsts, word = np.cumsum(parts) - parts, long.repeat(parts)
    offsets = 8 * ranges(np.ones_like(parts), parts)
    rests = eights[starts[word] + offsets] & _LOW_BYTES.take(lengths[word] - offsets, mode="clip")
    values[long] += np.add.reduceat(mix(rests + offsets.view(np.uint64) * ODD), firsts)

    counts = np.diff(np.searchsorted(starts, np.cumsum([0, *(len(one) + 1 for one in plain)])))
    return counts, mix(values)


def mix(values: Hashes) -> Hashes:
    """SplitMix64's finaliser: a bijection in which every bit of the input moves every bit of the output."""
    values = values ^ (values >> np.uint64(30))
    values *= np.uint64(0xBF58476D1CE4E5B9)
    values ^= values >> np.uint64(27)
    values *= np.uint64(0x94D049BB133111EB)
    values ^= values >> np.uint64(31)
    return values
