"""Time and memory of the algebra on large logs. Each answer is checked.

python -m benchmarks.clicks [NAME ...] [--scale 1]
"""

import argparse
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import polars as pl

from benchmarks.click_logs import CLICKS, query_log, rank_of, visit_log, web
from benchmarks.measure import CACHE, FLOW, ROOT, Measurement, measure, megabytes, print_table

PAGES = 77_000_000
MEMORY_BOUND = 4e9
EXAMPLES = ROOT / "examples" / "wim"
Result = tuple[str, Measurement]


def usage(scale: float) -> Result:
    clicks, pages = round(CLICKS * scale), round(PAGES * scale)
    log, program = visit_log(clicks), (EXAMPLES / "usage_pagerank.wim").read_text()
    measurement, docs = _run(program, {"clicks": log, "web": web(pages)}, "docs", "--set", "common.value=20")
    views = pl.scan_csv(log).select("session", end="doc").sort("session", maintain_order=True)
    is_step = (pl.col("session") == pl.col("session").shift()) & (pl.col("start") != pl.col("end"))
    steps = views.with_columns(start=pl.col("end").shift()).filter(is_step)
    common = steps.group_by("start", "end").len().filter(pl.col("len") > 20).collect()
    _check(set(docs.filter(pl.col("upr") > 0)["doc"]) == {*common["start"], *common["end"]})
    _check(abs(docs["upr"].sum() - 1) < 1e-6 and _has_ranks(docs))
    return f"Usage PageRank: {clicks:,} clicks, and {pages:,} known pages", measurement


def queries(scale: float) -> Result:
    clicks = round(CLICKS * scale)
    log, program = query_log(clicks), (EXAMPLES / "query_statistics.wim").read_text()
    measurement, stats = _run(program, {"clicks": log}, "j4")
    totals = pl.scan_csv(log).select(pl.col("queryId").n_unique(), pl.col("sponsor").sum()).collect().row(0)
    _check((stats.height, stats["numSp"].sum(), stats["numClick"].sum()) == (*totals, clicks))
    return f"Query statistics: {clicks:,} clicks", measurement


def join(scale: float) -> Result:
    clicks, pages = round(CLICKS * scale), round(PAGES * scale)
    program = "ranked = Join(clicks, web, at.url, at.url, at.pr, 0);"
    inputs = {"clicks": visit_log(clicks), "web": web(pages)}
    measurement, ranked = _run(program, inputs, "ranked", "--set", 'ranked-output.columns=["id", "doc", "pr"]')
    _check(ranked.height == clicks and ranked["id"].is_sorted() and _has_ranks(ranked))
    return f"Join by URL: {clicks:,} clicks against {pages:,} pages", measurement


def _run(program: str, inputs: Mapping[str, Path], output: str, *flags: str) -> tuple[Measurement, pl.DataFrame]:
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        folder = Path(name)
        (folder / "program.wim").write_text(program)
        bindings = [*(f"--input={name}={path}" for name, path in inputs.items()), f"--output={output}=answer.parquet"]
        measurement = measure([*FLOW, "run", "program.wim", *bindings, *flags], folder)
        return measurement, pl.read_parquet(folder / "answer.parquet")


def _has_ranks(rows: pl.DataFrame) -> bool:
    return bool(rows.select((pl.col("pr") == rank_of(pl.col("doc"))).all()).item())


def _check(is_right: bool) -> None:
    if not is_right:
        raise SystemExit("the answer is wrong")


def _row(work: str, measured: Measurement) -> list[str]:
    verdict = "yes" if measured.memory < MEMORY_BOUND else "no"
    return [work, f"{measured.wall:.1f} s", f"{measured.cpu:.1f} s", megabytes(measured.memory), verdict]


def main() -> None:
    works: dict[str, Callable[[float], Result]] = {work.__name__: work for work in (usage, queries, join)}
    parser = argparse.ArgumentParser(description="the algebra on large logs")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(works)}; by default all")
    parser.add_argument("--scale", type=float, default=1, help="times the usual size of the input")
    arguments = parser.parse_args()
    rows = (_row(*works[name](arguments.scale)) for name in arguments.names or works)
    print_table(["Work", "Wall", "CPU", "Peak memory", "Under 4 GB"], rows)


if __name__ == "__main__":
    main()
