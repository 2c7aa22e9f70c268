"""DIPRE's quality in both modes, and how its cost grows.

python -m benchmarks.dipre [records] [books] [draws] [relations] [scaling]
"""

import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import median

import polars as pl

import flow
from benchmarks import dipre_records
from benchmarks.dipre_records import Judged, read_pages
from benchmarks.dipre_truths import TRUTHS, Row
from benchmarks.measure import measure, megabytes, print_table
from benchmarks.testweb import SHARED, sites_folder

BOOKS = SHARED / "data" / "books"
MODES = ("classic", "default")
DRAWS = 5

Cells = Sequence[object]


def mine(pages: pl.DataFrame, fields: Sequence[str], seeds: Iterable[Row], mode: str) -> pl.DataFrame:
    options = {"seeds": [dict(zip(fields, seed, strict=True)) for seed in seeds], "mode": mode}
    return flow.run_operator("dipre", options, pages.select("url", "html"))["main"]


def score_books(found: pl.DataFrame) -> tuple[float, float]:
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        found.write_csv(file.name)
        words = subprocess.check_output([SHARED / "score-books", file.name], text=True).split()
    return float(words[words.index("precision") + 1]), float(words[words.index("recall") + 1])


def figures(*scores: tuple[float, float]) -> list[str]:
    return [f"{figure:.3f}" for score in scores for figure in score]


def books() -> Iterator[Cells]:
    pages, seeds = read_pages(BOOKS / "sites"), pl.read_csv(BOOKS / "seeds.csv")
    yield "Books, from seeds.csv", *figures(*(score_books(mine(pages, seeds.columns, seeds.rows(), m)) for m in MODES))


def draws() -> Iterator[Cells]:
    """Examples are drawn from the known books whose title and author are both on a page of two or more sites."""
    pages, present = read_pages(BOOKS / "sites"), pl.read_csv(BOOKS / "present.csv")
    pages = pages.with_columns(site=pl.col("url").str.split("/").list.first())

    def sites(book: Row) -> int:
        return pages.filter(pl.col("text").str.contains(value, literal=True) for value in book)["site"].n_unique()

    common, rng = [book for book in present.rows() if sites(book) >= 2], random.Random(0)
    samples = [rng.sample(common, 5) for _ in range(DRAWS)]
    medians = []
    for mode in MODES:
        precisions, recalls = zip(*(score_books(mine(pages, present.columns, s, mode)) for s in samples), strict=True)
        medians.append((median(precisions), median(recalls)))
    yield f"Books, median of {DRAWS} draws of five examples", *figures(*medians)


def relations(judged: Judged, modes: Sequence[str] = MODES) -> Iterator[Cells]:
    """Adds the default mode's rows to `judged`."""
    for truth in TRUTHS:
        site = sites_folder() / truth.site
        pages, right = read_pages(site, f"{truth.site}/"), set(truth.read(site))
        seeds = sorted(row for row in right if row[0] in truth.examples)
        tables = [mine(pages, truth.fields, seeds, mode) for mode in modes]
        grown = tables[-1].filter(pl.col("iteration") > 0).select("confidence", *truth.fields)
        judged += ((confidence, tuple(row) in right) for confidence, *row in grown.rows())
        found = (set(table.select(truth.fields).rows()) for table in tables)
        scores = ((len(rows & right) / max(1, len(rows)), len(rows & right) / len(right)) for rows in found)
        yield f"{truth.name} ({', '.join(truth.fields)}), {len(right)} rows", *figures(*scores)


def calibration(judged: Judged) -> Iterator[Cells]:
    for low, high in ((0.9, 1.01), (0.7, 0.9), (0.5, 0.7)):
        rights = [is_right for confidence, is_right in judged if low <= confidence < high]
        yield f"{low} to {min(high, 1)}", len(rights), f"{sum(rights) / max(1, len(rights)):.1%}"


def scaling() -> Iterator[Cells]:
    """The PostgreSQL site once, and as ten sites."""
    truth = TRUTHS[0]
    site = sites_folder() / truth.site
    pages = read_pages(site).select("url", "html")
    seeds = pl.DataFrame([row for row in truth.read(site) if row[0] in truth.examples], truth.fields, orient="row")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        seeds.write_csv(folder / "seeds.csv")
        for copy in range(10):
            pages.with_columns(url=f"copy{copy}/" + pl.col("url")).write_parquet(folder / f"{copy}.parquet")
        for mode in MODES:
            small, large = (measure(_command(folder, files, mode), folder) for files in ("0.parquet", "*.parquet"))
            cpu = f"{small.cpu:.1f} s", f"{large.cpu:.1f} s", f"{large.cpu / small.cpu:.1f}×"
            yield mode, *cpu, megabytes(small.memory), megabytes(large.memory), f"{large.memory / small.memory:.2f}×"


def _command(folder: Path, files: str, mode: str) -> list[str]:
    (folder / "spec.toml").write_text(f"""
        flow = {{ dashboard = false }}
        [operators]
        pages = {{ type = "read", path = {json.dumps(files)} }}
        codes = {{ type = "dipre", input = "pages", seeds = "seeds.csv", mode = "{mode}" }}
        save = {{ type = "write", input = "codes", path = "codes.csv" }}
    """)
    return [sys.executable, "-m", "flow", "run", "spec.toml", "--fresh"]


def main(chosen: Sequence[str]) -> None:
    judged: Judged = []
    if not chosen or "records" in chosen:
        print_table(["Task", "Precision", "Recall", "F1", "Patterns a site"], dipre_records.tasks(judged))
    parts = {"books": books(), "draws": draws(), "relations": relations(judged)}
    if lists := [rows for name, rows in parts.items() if not chosen or name in chosen]:
        headings = [f"{mode.title()} {figure}" for mode in MODES for figure in ("precision", "recall")]
        print_table(["Relation", *headings], (row for rows in lists for row in rows))
    if judged:
        print_table(["Confidence", "Rows", "Right"], calibration(judged))
    if not chosen or "scaling" in chosen:
        print_table(["Mode", "CPU", "CPU, 10× pages", "Ratio", "Memory", "Memory, 10× pages", "Ratio"], scaling())


if __name__ == "__main__":
    main(sys.argv[1:])
