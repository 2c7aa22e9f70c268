"""The text methods, written straight from their definitions."""

import math
import random
from collections import Counter

import polars as pl


def shingles(text, size):
    words = text.split()
    return {tuple(words[i : i + size]) for i in range(max(len(words) - size + 1, 1))} if words else set()


def scorer(method, documents, size=5):
    """A function from a query and a document to their score."""
    frequency = Counter(word for text in documents for word in set(text.split()))
    count = len(documents)
    mean_length = sum(len(text.split()) for text in documents) / max(count, 1)

    def vector(text):
        known = Counter(word for word in text.split() if word in frequency)
        weights = {word: tf * (1 + math.log((1 + count) / (1 + frequency[word]))) for word, tf in known.items()}
        return {word: weight / math.hypot(*weights.values()) for word, weight in weights.items()}

    def bm25(word, words):
        tf, df = words.count(word), frequency[word]
        idf = math.log(1 + (count - df + 0.5) / (df + 0.5))
        return idf * tf * 2.2 / (tf + 1.2 * (0.25 + 0.75 * len(words) / mean_length))

    def score(query, document):
        if not query or not document:
            return 0
        if method == "total":
            return float(query == document)
        if method == "bm25":
            return sum(bm25(word, document.split()) for word in query.split())
        if method == "tfidf":
            other = vector(document)
            return sum(weight * other.get(word, 0) for word, weight in vector(query).items())
        ours, theirs = (shingles(text, 1 if method in ("and", "or") else size) for text in (query, document))
        share = len(ours & theirs) / len(ours | theirs if method == "shingles" else ours)
        return float(share == 1) if method == "and" else share

    return score


def random_texts(seed, count):
    """Some texts are empty, some are copies, and many are edits or parts of earlier ones. A few words are common."""
    rng, texts = random.Random(seed), []
    for _ in range(count):
        words = rng.choice(texts).split() if texts and rng.random() < 0.6 else []
        words = words[rng.choice([0, 0, 1, 5]) :]
        words += [f"w{int(rng.paretovariate(0.5))}" for _ in range(rng.choice([0, 0, 1, 2, 12]))]
        texts.append(" ".join(words))
    return texts


def nodes(texts, first=1):
    ids = range(first, first + len(texts))
    return pl.DataFrame({"id": ids, "text": texts}, {"id": pl.Int64, "text": pl.String})
