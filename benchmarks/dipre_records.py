"""DIPRE on the detail pages of twelve real sites, scored by the `score` script among the shared test data."""

import re
import subprocess
import tempfile
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

import polars as pl

import flow
from benchmarks.testweb import SHARED
from flow.testing import Outcome

RECORDS = SHARED / "data" / "records"
SUBJECTS = ("auto", "book", "nbaplayer", "university")
LEARNING_PAGES = 40

Judged = list[tuple[float, bool]]
"""Each row's confidence, and whether all of its fields are right."""
Score = tuple[float, float, float]


def read_pages(folder: Path, prefix: str = "") -> pl.DataFrame:
    pages = flow.Flow().add("pages", "read", path=str(folder)).run("pages")["pages"]
    return pages.select("html", "text", url=prefix + pl.col("url"))


def tasks(judged: Judged) -> Iterator[Sequence[object]]:
    pages = {subject: read_pages(RECORDS / subject / "sites").select("url", "html") for subject in SUBJECTS}
    for task, seeds, options in (("Three examples a site", "each", {}), ("`transfer`", "one", {"transfer": True})):
        scores, patterns = [], 0
        for subject in SUBJECTS:
            outcome = _mine(pages[subject], seeds=str(RECORDS / subject / f"seeds-{seeds}.csv"), **options)
            scores += _score(outcome["occurrences"], _truth(subject), seeds)
            patterns += outcome["learned"].height
            judged += _judge(outcome["main"], _truth(subject))
        yield task, *_means(scores), f"{patterns / (3 * len(SUBJECTS)):.1f}"
    yield from _books_later(pages["book"])


def _books_later(pages: pl.DataFrame) -> Iterator[Sequence[object]]:
    """On the two sites that have 120 pages each."""
    is_large = ~pl.col("url").str.starts_with("borders")
    number = pl.col("url").str.extract(r"(\d+)\.htm").cast(int)
    pages, truth, seeds = pages.filter(is_large), _truth("book").filter(is_large), RECORDS / "book" / "seeds-each.csv"
    learned = _mine(pages.filter(number < LEARNING_PAGES), seeds=str(seeds))["learned"]
    with tempfile.TemporaryDirectory() as folder:
        learned.write_csv(saved := Path(folder, "saved.csv"))
        found = _mine(pages.filter(number >= LEARNING_PAGES), patterns=str(saved))["occurrences"]
    scores = _score(found, truth.filter(number >= LEARNING_PAGES), "each")
    yield "Saved patterns", *_means(scores), f"{learned.height / 2:.1f}"
    examples = truth.filter(pl.col("example") != "")["url"].to_list()
    later = pages.filter(~pl.col("url").is_in(examples)).with_columns(
        pl.col("html").map_elements(_redesigned, pl.String)
    )
    outcome = _mine([pages, later], seeds=str(seeds), remember=True)
    scores = _score(outcome["occurrences"], truth.filter(~pl.col("url").is_in(examples)), "each")
    yield "`remember`", *_means(scores), f"{outcome['learned'].height / 2:.1f}"


def _redesigned(html: str) -> str:
    """With other class names, ids and tags."""
    html = re.sub(r'\b(class|id)="([^"]*)"', lambda found: f'{found[1]}="x{found[2][::-1]}"', html)
    tags = {"h1": "h2", "h2": "h1", "ul": "section", "li": "p", "b": "strong", "strong": "b", "div": "article"}
    return re.sub(rf"(</?)({'|'.join(tags)})\b", lambda found: found[1] + tags[found[2]], html)


def _mine(pages: pl.DataFrame | list[pl.DataFrame], **options: object) -> Outcome:
    return flow.run_operator("dipre", options, pages, outputs=["main", "occurrences", "learned"])


def _truth(subject: str) -> pl.DataFrame:
    return pl.read_csv(RECORDS / subject / "truth.csv", infer_schema=False).fill_null("")


def _score(occurrences: pl.DataFrame, truth: pl.DataFrame, seeds: str) -> list[Score]:
    """For each site."""
    with tempfile.TemporaryDirectory() as folder:
        truth.write_csv(right := Path(folder, "truth.csv"))
        occurrences.write_ndjson(found := Path(folder, "found.jsonl"))
        *lines, _ = subprocess.check_output([SHARED / "score", "records", right, found, seeds], text=True).splitlines()
    return [(float(words[2]), float(words[4]), float(words[6])) for words in map(str.split, lines)]


def _means(scores: Sequence[Score]) -> list[str]:
    return [f"{fmean(column):.3f}" for column in zip(*scores, strict=True)]


def _judge(table: pl.DataFrame, truth: pl.DataFrame) -> Iterator[tuple[float, bool]]:
    def plain(value: str) -> str:
        return re.sub("[^a-z0-9]", "", unicodedata.normalize("NFKD", value).lower())

    right = {row["url"]: row for row in truth.to_dicts()}
    for row in table.filter(pl.col("iteration") > 0).to_dicts():
        cells = ((row[field], right[row["url"]][field].split(" || ")) for field in truth.columns[2:])
        yield row["confidence"], all(plain(value) in map(plain, values) for value, values in cells)
