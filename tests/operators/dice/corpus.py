"""Generated pages, and the truth about them by brute force."""

import math
import random
from collections import Counter, defaultdict
from itertools import combinations

import polars as pl
import pytest


def frame(texts, first=0):
    return pl.DataFrame({"url": [f"site/{first + n}" for n in range(len(texts))], "text": texts})


def topical(pages, seed=0, vocabulary=40):
    """Each page has common words, and some words of one of many small topics."""
    draw = random.Random(seed)
    texts = []
    for _ in range(pages):
        topic = draw.randrange(12)
        words = [f"w{n}" for n in draw.sample(range(vocabulary), 4)]
        texts.append(" ".join(words + [f"t{topic}x{n}" for n in range(4) if draw.random() < 0.7]))
    return frame(texts)


def holders(pages):
    held = defaultdict(set)
    for row, text in enumerate(pages["text"]):
        for word in (text or "").lower().split():
            held[word].add(row)
    return held


def interest(count, word_counts, pages):
    return math.log2(count / pages / math.prod(n / pages for n in word_counts)) / len(word_counts)


def best_interests(pages, size, min_support, top):
    held = holders(pages)
    counts = Counter(words for text in pages["text"] for words in combinations(sorted(set(text.split())), size))
    supported = (words for words, count in counts.items() if count >= min_support)
    scores = (interest(counts[words], [len(held[word]) for word in words], pages.height) for words in supported)
    return sorted(scores, reverse=True)[:top]


def assert_exact(table, pages):
    """Every figure equals a recount, every example holds its set, and the rows are in order with none twice."""
    held = holders(pages)
    assert table.height
    for row in table.iter_rows(named=True):
        together = set.intersection(*(held[word] for word in row["words"]))
        assert row["words"] == sorted(set(row["words"]))
        assert (row["size"], row["count"], row["pages"]) == (len(row["words"]), len(together), pages.height)
        expected = interest(len(together), [len(held[word]) for word in row["words"]], pages.height)
        assert row["interest"] == pytest.approx(expected)
        assert row["url"] in ({pages["url"][page] for page in together} if "url" in pages else {None})
    assert table["words"].n_unique() == table.height
    order = [(size, -score) for size, score in table.select("size", "interest").rows()]
    assert order == sorted(order)
