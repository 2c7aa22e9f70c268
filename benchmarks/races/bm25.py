"""Index testweb's pages, then find the ten best for each of 1,000 queries of two to six words drawn from them."""

import random
import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.measure import CACHE
from benchmarks.mining import flow_entrant, read_answer, scaled_pages
from benchmarks.race import Entrant, Race, peer


def races(scale: float) -> Iterator[Race]:
    pages = scaled_pages(scale)
    queries = _write_queries(pages)
    flow = flow_entrant(
        pages={"type": "read", "path": pages},
        queries={"type": "read", "path": queries},
        hits={"type": "search", "input.queries": "queries", "input.documents": "pages", "method": "bm25", "top": 10},
        save={"type": "write", "input": "hits", "path": "answer.parquet"},
    )
    bm25s = Entrant("bm25s", peer("bm25s_search.py", pages, queries), read_answer)
    yield Race("BM25: index testweb's pages, then 1,000 queries", flow, [bm25s], _agree)


def _write_queries(pages: Path) -> Path:
    rng, texts, queries = random.Random(0), pl.read_parquet(pages, columns=["text"])["text"], []
    while len(queries) < 1000:
        words = [word for word in re.findall(r"[^\W_]+", rng.choice(texts)) if word.isascii()]
        if len(words) > 6:
            first = rng.randrange(len(words) - 6)
            queries.append(" ".join(words[first : first + rng.randint(2, 6)]))
    path = CACHE / "bm25-queries.parquet"
    pl.DataFrame({"id": range(1, 1001), "text": queries}).write_parquet(path)
    return path


def _agree(ours: pl.DataFrame, theirs: pl.DataFrame) -> bool:
    """Scores are compared rank by rank, as ties may fall either way. The tokenizers still differ on combining marks."""
    ranked = (links.with_columns(rank=pl.int_range(pl.len()).over("start")) for links in (ours, theirs))
    both = pl.DataFrame.join(*ranked, on=["start", "rank"], how="full")
    close = ((both["sim"] / both["sim_right"] - 1).abs() < 0.002).fill_null(False)
    return close.sum() >= 0.99 * both.height and ours.join(theirs, ["start", "end"]).height >= 0.8 * both.height
