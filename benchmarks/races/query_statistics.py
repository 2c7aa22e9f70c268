"""The query statistics program on a CSV log of 22 million clicks."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.click_logs import CLICKS, query_log
from benchmarks.measure import FLOW, ROOT
from benchmarks.race import Entrant, Race, peer

PROGRAM = ROOT / "examples" / "wim" / "query_statistics.wim"


def races(scale: float) -> Iterator[Race]:
    count = round(CLICKS * scale)
    log = query_log(count)
    command = [*FLOW, "run", PROGRAM.name, "--input", f"clicks={log}", "--output", "j4=answer.parquet"]
    flow = Entrant("flow", command, _answer, prepare=lambda folder: shutil.copy(PROGRAM, folder))
    duckdb = Entrant("DuckDB", peer("duckdb_queries.py", log), _answer)
    yield Race(f"Query statistics over {count:,} clicks", flow, [duckdb], pl.DataFrame.equals)


def _answer(folder: Path) -> pl.DataFrame:
    return pl.read_parquet(folder / "answer.parquet")
