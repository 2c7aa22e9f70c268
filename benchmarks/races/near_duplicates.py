"""Every pair of testweb's pages whose five-word shingles are 80% the same."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.mining import flow_entrant, read_answer, scaled_pages
from benchmarks.race import Entrant, Race, peer

THRESHOLD = 0.8


def races(scale: float) -> Iterator[Race]:
    pages = scaled_pages(scale)
    flow = flow_entrant(
        pages={"type": "read", "path": pages},
        pairs={"type": "compare", "input": "pages", "method": "shingles", "min_similarity": THRESHOLD},
        save={"type": "write", "input": "pairs", "path": "answer.parquet"},
    )
    datasketch = Entrant("datasketch", peer("datasketch_pairs.py", pages, THRESHOLD), read_answer)
    yield Race("Near-duplicates among testweb's pages", flow, [datasketch], partial(_agree, pages))


def _agree(pages: Path, ours: pl.DataFrame, theirs: pl.DataFrame) -> bool:
    """datasketch only estimates. It must find flow's closest pairs, and a plain count settles a sample of disputes."""
    texts = dict(pl.read_parquet(pages, columns=["id", "text"]).iter_rows())
    only_ours, only_theirs = (a.join(b, ["start", "end"], "anti") for a, b in ((ours, theirs), (theirs, ours)))

    def share_similar(pairs: pl.DataFrame) -> float:
        sample = pairs.select("start", "end").sample(min(pairs.height, 500), seed=0).rows()
        return sum(_jaccard(texts[a], texts[b]) >= THRESHOLD for a, b in sample) / max(len(sample), 1)

    missed, closest = ((pairs["sim"] >= 0.95).sum() for pairs in (only_ours, ours))
    is_right = only_ours.is_empty() or share_similar(only_ours) >= 0.99
    return ours.height > 0 and missed <= 0.01 * closest and is_right and share_similar(only_theirs) <= 0.01


def _jaccard(*texts: str) -> float:
    lists = (re.findall(r"[^\W_]+", text.lower()) for text in texts)
    a, b = ({tuple(words[i : i + 5]) for i in range(max(len(words) - 4, 1))} for words in lists)
    return len(a & b) / len(a | b)
