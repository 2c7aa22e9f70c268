"""PageRank from a text file of 20 million distinct links among two million pages."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import CACHE
from benchmarks.mining import flow_entrant, read_answer
from benchmarks.race import Entrant, Race, peer

_PAGES_A_SITE = 1000


def races(scale: float) -> Iterator[Race]:
    count = round(20_000_000 * scale)
    links = CACHE / f"links-{count}.tsv"
    if not links.exists():
        _generate(count).write_csv(draft := links.with_suffix(".part"), separator="\t", include_header=False)
        draft.rename(links)
    flow = flow_entrant(
        lambda folder: read_answer(folder)["pr"].to_numpy(),
        links={"type": "read", "path": links, "header": ["start", "end"]},
        ranks={"type": "analyze", "input": "links", "method": "pagerank"},
        save={"type": "write", "input": "ranks", "path": "answer.parquet"},
    )
    igraph = Entrant("igraph", peer("igraph_pagerank.py", links), _read_doubles)
    yield Race(f"PageRank from a file of {count:,} links", flow, [igraph], lambda a, b: np.abs(a - b).sum() < 1e-8)


def _generate(count: int) -> pl.DataFrame:
    """Like the web, it converges slowly: most links stay on their site, and a few pages get most of them."""
    random, pages = np.random.default_rng(0), count // 10
    drawn = count * 5 // 4
    starts = (pages * random.random(drawn) ** 1.5).astype(np.int64)
    nearby = starts - starts % _PAGES_A_SITE + (_PAGES_A_SITE * random.random(drawn) ** 2).astype(np.int64)
    anywhere = random.permutation(pages)[(pages * random.random(drawn) ** 3).astype(np.int64)]
    ends = np.minimum(np.where(random.random(drawn) < 0.9, nearby, anywhere), pages - 1)
    # igraph counts every number up to the largest as a node, so each page gets a link.
    every_page = pl.DataFrame({"start": random.integers(pages, size=pages), "end": np.arange(pages)})
    links = pl.concat([every_page, pl.DataFrame({"start": starts, "end": ends})])
    return links.unique(maintain_order=True).head(count).sort("start", maintain_order=True)


def _read_doubles(folder: Path) -> np.ndarray:
    return np.fromfile(folder / "answer.bin")
