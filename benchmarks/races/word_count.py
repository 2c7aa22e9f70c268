"""Count the words in testweb's text, from one text file into a CSV file."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.measure import CACHE
from benchmarks.mining import flow_entrant, scaled_pages
from benchmarks.race import Entrant, Race, peer


def races(scale: float) -> Iterator[Race]:
    text = _text_file(scale)
    flow = flow_entrant(
        _read_counts,
        lines={"type": "read", "path": text},
        words={"type": "words", "input": "lines"},
        counts={"type": "count", "input": "words", "by": "word"},
        save={"type": "write", "input": "counts", "path": "counts.csv"},
    )
    peers = [
        Entrant("Bytewax", peer("bytewax_words.py", text), _read_counts),
        Entrant("Polars alone", peer("polars_words.py", text), _read_counts),
    ]
    yield Race(f"Count the words in {text.stat().st_size / 1e6:.0f} MB of text", flow, peers, _agree)


def _text_file(scale: float) -> Path:
    """A line for each page, which suits Bytewax far better than the pages' own short lines."""
    path = CACHE / f"testweb-text-{scale:g}.txt"
    if not path.exists():
        lines = pl.scan_parquet(scaled_pages(scale)).select(pl.col("text").str.replace_all(r"[\s\x00]+", " "))
        lines.sink_csv(path.with_suffix(".part"), include_header=False, quote_style="never")
        path.with_suffix(".part").rename(path)
    return path


def _read_counts(folder: Path) -> pl.DataFrame:
    counts = pl.read_csv(folder / "counts.csv", schema={"word": pl.String, "count": pl.Int64})
    return counts.filter(pl.col("word").str.contains("^[a-z0-9]+$"))


def _agree(ours: pl.DataFrame, theirs: pl.DataFrame) -> bool:
    """The peers' tokenizers differ from flow's beside combining marks and some unspaced scripts."""
    both = ours.join(theirs, on="word", how="full").fill_null(0)
    return (both["count"] - both["count_right"]).abs().sum() <= both["count"].sum() / 10_000
