"""DICE's two modes side by side: what they find against a brute-force truth, and how their cost grows."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from benchmarks.dice_corpus import PLANTED, planted_triple, zipf_pages
from benchmarks.measure import FLOW, Measurement, measure, megabytes, print_table
from benchmarks.testweb import pages_file, sites_folder
from operators.text.tokens import words

MODES = ("classic", "default")
MIN_SUPPORT = 10
TOP = 1000
LAPS = 5
CORPORA = 3


@dataclass(frozen=True)
class Truth:
    """A matrix of words by pages, for the words that meet the support."""

    rows: dict[str, int]
    matrix: csr_array

    @classmethod
    def of(cls, text: pl.Series) -> "Truth":
        held = words(text).list.unique().to_frame("word").with_row_index("page").explode("word").drop_nulls()
        held = held.filter(pl.len().over("word") >= MIN_SUPPORT).with_columns(row=pl.col("word").rank("dense") - 1)
        rows = dict(held.select("word", "row").unique().rows())
        cells = (np.ones(held.height, np.int32), (held["row"].to_numpy(), held["page"].to_numpy()))
        return cls(rows, csr_array(cells, shape=(len(rows), len(text))))

    def last_top_pair(self) -> float:
        """The interest of the true 1,000th pair, from the counts of all pairs."""
        counts, pages, best = self.matrix.sum(axis=1), float(self.matrix.shape[1]), []
        for start in range(0, len(counts), 500):
            pairs = (self.matrix[start : start + 500] @ self.matrix.T).tocoo()
            counted = (pairs.data >= MIN_SUPPORT) & (start + pairs.row < pairs.col)
            lift = pairs.data[counted] * pages / counts[start + pairs.row[counted]] / counts[pairs.col[counted]]
            best.append(np.sort(np.log2(lift) / 2)[-TOP:])
        return float(np.sort(np.concatenate(best))[-TOP])

    def agrees(self, members: list[str], count: int, interest: float) -> bool:
        starts, pages = self.matrix.indptr, self.matrix.shape[1]
        held = [self.matrix.indices[starts[row] : starts[row + 1]] for row in map(self.rows.__getitem__, members)]
        together = len(reduce(np.intersect1d, held))
        expected = np.log2(together / pages / np.prod([len(one) / pages for one in held])) / len(members)
        return count == together and bool(np.isclose(interest, expected))


def run(folder: Path, source: Path, **mining: object) -> tuple[Path, Measurement]:
    """Read a source and write it as Parquet, through DICE if any of its options are given."""
    operators: dict[str, dict[str, object]] = {"pages": {"type": "read", "path": str(source)}}
    if mining:
        operators["sets"] = {"type": "dice", "input": "pages", **mining}
        operators["save"] = {"type": "write", "input": "sets", "path": "sets.parquet"}
    else:
        operators["save"] = {"type": "write", "input": "pages", "path": "pages.parquet", "columns": ["url", "text"]}
    lines = ["[flow]", "dashboard = false"]
    for name, options in operators.items():
        lines += [f"[operators.{name}]", *(f"{key} = {json.dumps(value)}" for key, value in options.items())]
    (folder / "spec.toml").write_text("\n".join(lines))
    measurement = measure([*FLOW, "run", "--fresh", "spec.toml"], folder)
    return folder / str(operators["save"]["path"]), measurement


def mixes(folder: Path) -> Iterator[tuple[str, pl.DataFrame]]:
    for site in ("postgres", "linux"):
        yield site, pl.read_parquet(run(folder, sites_folder() / site)[0])
    web = pl.read_parquet(pages_file(), columns=["url", "text"])
    hosts = web["url"].str.extract(r"//([^/]+)")
    yield "the four smallest sites", web.filter(hosts.is_in(hosts.value_counts(sort=True)["url"].tail(4).to_list()))
    yield "a shuffled third of all eight", web.sample(fraction=1 / 3, shuffle=True, seed=0)
    yield "all eight", web


def site_rows(folder: Path, site: str, rows: pl.DataFrame) -> Iterator[list[str]]:
    rows.write_parquet(pages := folder / "pages.parquet", row_group_size=500)
    truth = Truth.of(rows["text"])
    tables = [pl.read_parquet(run(folder, pages, mode=mode, fold=False, laps=LAPS)[0]) for mode in MODES]
    is_top = (pl.col("size") == 2) & (pl.col("interest") >= truth.last_top_pair() - 1e-9)
    yield [f"{site}: pairs as interesting as the true 1,000th", *(f"{len(t.filter(is_top)) / TOP:.1%}" for t in tables)]
    exact = [sum(truth.agrees(*row) for row in t.select("words", "count", "interest").rows()) for t in tables]
    shares = [f"{count:,} of {table.height:,}" for count, table in zip(exact, tables, strict=True)]
    yield [f"{site}: sets that equal a recount", *shares]


def planted_row(folder: Path) -> list[str]:
    found = dict.fromkeys(MODES, 0)
    for seed in range(CORPORA):
        planted_triple(seed).write_parquet(pages := folder / "pages.parquet")
        for mode in MODES:
            found[mode] += PLANTED in pl.read_parquet(run(folder, pages, mode=mode, fold=False)[0])["words"].to_list()
    return ["Corpora in which the planted triple is found", *(f"{found[mode]} of {CORPORA}" for mode in MODES)]


def scaling_rows(folder: Path, name: str, small: pl.DataFrame, large: pl.DataFrame) -> Iterator[list[str]]:
    costs: dict[str, list[Measurement]] = {mode: [] for mode in MODES}
    for rows in (small, large):
        rows.write_parquet(pages := folder / "pages.parquet", row_group_size=500)
        for mode in MODES:
            costs[mode].append(run(folder, pages, mode=mode)[1])
    label = f"{name}, {small.height:,} and {large.height:,} pages"
    yield [f"{label}: CPU time", *(f"{a.cpu:.1f} s, {b.cpu:.1f} s ({b.cpu / a.cpu:.1f}×)" for a, b in costs.values())]
    memory = (f"{megabytes(a.memory)}, {megabytes(b.memory)} ({b.memory / a.memory:.2f}×)" for a, b in costs.values())
    yield [f"{label}: peak memory", *memory]


def all_rows(folder: Path) -> Iterator[list[str]]:
    for name, rows in mixes(folder):
        yield from site_rows(folder, name, rows)
    yield planted_row(folder)
    web = pl.read_parquet(pages_file(), columns=["url", "text"])
    yield from scaling_rows(folder, "All eight sites", web.gather_every(10), web)
    yield from scaling_rows(folder, "Generated", zipf_pages(5000), zipf_pages(50_000))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["", *MODES], all_rows(Path(scratch)))
