"""Generated click logs, as CSV. Sessions overlap in time, a few queries and pages are popular, and most are rare."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import CACHE

CLICKS = 22_000_000
_ROWS_AT_ONCE = 1_000_000
_CLICKS_A_SESSION = 2.5
_OPEN_SESSIONS = 2000
_WORDS = 30_000


def query_log(count: int) -> Path:
    """`query, queryId, sessionId, urlId, sponsor`. One click in five has a query of its own within its session."""

    def rows(random: np.random.Generator, first: int, size: int) -> pl.DataFrame:
        sessions = _sessions(random, first, size)
        draws = np.where(random.random(size) < 0.8, _uniform(sessions), random.random(size))
        queries = _skewed(draws, count)
        words = [pl.format("w{}", (pl.col("queryId") * factor) % _WORDS) for factor in (7919, 104_729)]
        clicks = {
            "queryId": queries,
            "sessionId": sessions,
            "urlId": (queries * 31 + random.geometric(0.5, size)) % (count // 5 + 1),
            "sponsor": (random.random(size) < 0.1).astype(np.int8),
        }
        return pl.DataFrame(clicks).select(pl.format("{} {} q{}", *words, "queryId").alias("query"), pl.all())

    return _generated("queries", count, rows)


def visit_log(count: int) -> Path:
    """`session, doc, url`. Most clicks of a session stay among a few related pages."""

    def rows(random: np.random.Generator, first: int, size: int) -> pl.DataFrame:
        sessions, pages = _sessions(random, first, size), count // 5 + 1
        nearby = _skewed(_uniform(sessions), pages) + random.geometric(0.4, size)
        docs = np.where(random.random(size) < 0.8, nearby, _skewed(random.random(size), pages))
        return pl.DataFrame({"session": sessions, "doc": docs}).with_columns(url=_url("doc"))

    return _generated("visits", count, rows)


def web(count: int) -> Path:
    """`url, pr`, with the pages in no useful order."""

    def rows(random: np.random.Generator, first: int, size: int) -> pl.DataFrame:
        docs = np.arange(first, first + size) * 1_000_003 % count
        return pl.DataFrame({"doc": docs}).select(url=_url("doc"), pr=rank_of(pl.col("doc")))

    return _generated("web", count, rows)


def rank_of(doc: pl.Expr) -> pl.Expr:
    """What `web` gives for a page, so that a join can be checked without another join."""
    return (doc % 1000 + 1) / 1024


def _url(doc: str) -> pl.Expr:
    return pl.format("http://site{}.test/articles/{}.html", pl.col(doc) % 50_000, doc)


def _sessions(random: np.random.Generator, first: int, size: int) -> np.ndarray:
    return (np.arange(first, first + size) / _CLICKS_A_SESSION + _OPEN_SESSIONS * random.random(size)).astype(np.int64)


def _uniform(numbers: np.ndarray) -> np.ndarray:
    """The same draw from 0 to 1 for the same number."""
    return numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) / 2.0**64


def _skewed(draws: np.ndarray, most: int) -> np.ndarray:
    """Zipf's law: the nth value is drawn in proportion to 1/n."""
    return (float(most) ** draws).astype(np.int64)


def _generated(name: str, count: int, rows: Callable[[np.random.Generator, int, int], pl.DataFrame]) -> Path:
    path = CACHE / f"{name}-{count}.csv"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        random = np.random.default_rng(0)
        with (draft := path.with_suffix(".part")).open("wb") as file:
            for first, size in _blocks(count):
                rows(random, first, size).write_csv(file, include_header=not first)
        draft.rename(path)
    return path


def _blocks(count: int) -> Iterator[tuple[int, int]]:
    return ((first, min(_ROWS_AT_ONCE, count - first)) for first in range(0, count, _ROWS_AT_ONCE))
