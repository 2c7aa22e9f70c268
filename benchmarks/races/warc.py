"""testweb as gzipped WARC files, read to url, title and text."""

import gzip
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from benchmarks.measure import CACHE, FLOW, measure
from benchmarks.mining import flow_entrant
from benchmarks.race import Entrant, Race, peer
from benchmarks.testweb import crawl_table, serve, write_table
from crawler.web.warc import Capture, read_captures, response_record

FILES = 8
"""Several of equal size, so that the peer can give each core its share."""


def races(scale: float) -> Iterator[Race]:
    folder = _archives(scale)
    flow = flow_entrant(
        _urls,
        pages={"type": "read", "path": folder},
        save={"type": "write", "input": "pages", "path": "pages.jsonl", "columns": ["url", "title", "text"]},
    )
    fastwarc = Entrant("FastWARC, Resiliparse", peer("fastwarc_text.py", *sorted(folder.iterdir())), _urls)
    yield Race("Read a WARC of testweb; write url, title and text", flow, [fastwarc])


def _archives(scale: float) -> Path:
    """Each record is compressed on its own, as crawlers do it."""
    folder = CACHE / f"testweb-warcs-{scale:g}"
    if not folder.exists():
        with ExitStack() as stack:
            part = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=CACHE)), "part")
            part.mkdir()
            files = [stack.enter_context((part / f"{number}.warc.gz").open("wb")) for number in range(FILES)]
            records = read_captures(stack.enter_context(gzip.open(_crawled())))
            for number, capture in enumerate(record for record in records if isinstance(record, Capture)):
                for copy in range(int(number * scale), int((number + 1) * scale)):
                    files[copy % FILES].write(gzip.compress(response_record(capture, {}), 6))
            part.rename(folder)
    return folder


def _crawled() -> Path:
    path = CACHE / "testweb.warc.gz"
    if not path.exists():
        with serve() as seeds, tempfile.TemporaryDirectory(dir=CACHE) as folder:
            Path(folder, "spec.toml").write_text(crawl_table(list(seeds.values())) + write_table("web", path.name))
            measure([*FLOW, "run", "spec.toml"], Path(folder))
            Path(folder, path.name).rename(path)
    return path


def _urls(folder: Path) -> list[str]:
    return sorted(pl.scan_ndjson(folder / "*.jsonl").select("url").collect()["url"])
