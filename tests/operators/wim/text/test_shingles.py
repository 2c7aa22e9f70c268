import random

import numpy as np
import polars as pl
import pytest

from operators.wim.text.minhash import MISS_RATE, Banding, signatures
from operators.wim.text.shingles import jaccard, shingle_sets


def naive_shingles(text, size):
    words = (text or "").split()
    return {tuple(words[i : i + size]) for i in range(max(len(words) - size + 1, 1))} if words else set()


@pytest.mark.parametrize("size", [1, 2, 5])
def test_jaccard_agrees_with_sets_of_word_tuples(size):
    rng = random.Random(size)
    texts = [None, ""] + [" ".join(rng.choices("ab", k=rng.randrange(12))) for _ in range(200)]
    sets = shingle_sets(pl.Series(texts), size)
    naive = [naive_shingles(text, size) for text in texts]
    assert sets.list.len().to_list() == [len(each) for each in naive]
    expected = [len(a & b) / max(len(a | b), 1) for a, b in zip(naive, reversed(naive), strict=True)]
    assert jaccard(sets, sets.reverse()).tolist() == expected


def test_hashes_do_not_depend_on_the_batch():
    texts = pl.Series(["one two three four five six", "", "two"])
    banding = Banding.for_similarity(0.8)
    together = shingle_sets(texts)
    for row in range(3):
        alone = shingle_sets(texts[row : row + 1])
        assert alone.to_list() == [together[row].to_list()]
        assert (banding.keys(alone)[0] == banding.keys(together)[row]).all()
    assert banding.keys(shingle_sets(texts[:0])).shape == (0, banding.bands)


def test_signatures_agree_as_often_as_independent_permutations_would():
    pairs = [[" ".join(f"p{pair}w{i}" for i in range(first, first + 30)) for pair in range(2000)] for first in (0, 10)]
    left, right = (signatures(shingle_sets(pl.Series(texts), 1), 128) for texts in pairs)
    agreeing = (left == right).sum(axis=1)
    assert agreeing.mean() == pytest.approx(64, rel=0.01)
    assert np.var(agreeing) == pytest.approx(32, rel=0.1)


@pytest.mark.parametrize("threshold", [0.01, 0.2, 0.5, 0.8, 0.99, 1])
def test_banding_keeps_to_the_stated_miss_rate(threshold):
    assert Banding.for_similarity(threshold).miss_rate(threshold) <= MISS_RATE
