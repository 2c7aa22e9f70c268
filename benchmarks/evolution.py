"""The two evolution programs on snapshots of testweb's sites, in which copies are planted. It fails if one is missed.

    python -m benchmarks.evolution [SITE ...]

The first snapshot lacks some of the site's pages. The second has them as new originals, beside exact copies and cut
copies of older pages. In the third, further pages link to the originals.
"""

import html
import random
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from benchmarks.measure import FLOW, ROOT, Measurement, measure, megabytes, print_table
from benchmarks.testweb import sites_folder, write_table

EACH = 15
SNAPSHOTS = ("s0", "s1", "s2")


@dataclass(frozen=True)
class Planted:
    """Pages by their URL, and for a copy, the page that it was made from."""

    originals: list[str]
    exact: dict[str, str]
    cut: dict[str, str]


def plant(site: Path, folder: Path) -> Planted:
    """Writes each snapshot's pages and links as Parquet."""
    live = folder / "live" / site.name
    shutil.copytree(
        site,
        live,
        ignore=lambda at, names: [n for n in names if _is_other_file(Path(at, n))],
        ignore_dangling_symlinks=True,
    )
    pages = _snapshot(folder, "s0").filter(pl.col("text").is_unique(), pl.col("text").str.len_chars() > 3000)
    chosen = random.Random(0).sample(pages["url"].to_list(), 3 * EACH)
    exact, cut = ({url.replace(".html", "-copy.html"): url for url in chosen[n::3]} for n in (1, 2))
    planted = Planted(chosen[::3], exact, cut)
    pl.read_parquet(folder / "s0.parquet").filter(~pl.col("url").is_in(planted.originals)).write_parquet(
        folder / "s0.parquet"
    )

    for copy, source in exact.items():
        shutil.copy(live.parent / source, live.parent / copy)
    for copy, source in cut.items():
        text = pages.filter(url=source)["text"].item()
        (live.parent / copy).write_text(f"<p>Found on the web: {html.escape(text[: len(text) // 2])}", "utf-8-sig")
    _link_to([*exact, *cut], live / "copies.html")
    _snapshot(folder, "s1")
    for number in range(20):
        _link_to(planted.originals, live / f"praise-{number}.html")
    _snapshot(folder, "s2")
    return planted


def content_evolution(folder: Path, planted: Planted) -> tuple[Measurement, int]:
    """How many copies have a parent in `tree`, and their own source among those weighed for it."""
    run = _run(folder, "content_evolution", ["old=s0", "new=s1"], ["tree", "byBoth"])
    old, new = (dict(_read(folder, name).select("id", "url").rows()) for name in ("s0", "s1"))
    weighed = {(new[end], old[start]) for start, end in _read(folder, "byBoth").select("start", "end").rows()}
    children = [new[end] for end in _read(folder, "tree")["end"]]
    return run, sum(pair in weighed and children.count(pair[0]) == 1 for pair in (planted.exact | planted.cut).items())


def linkage_evolution(folder: Path, planted: Planted) -> tuple[Measurement, int, list[float]]:
    """How many exact copies are told from the rest, and how the mean rank of copies and of originals then grew."""
    inputs = [f"{name}={name}" for name in SNAPSHOTS] + ["s1Links=s1-links", "s2Links=s2-links"]
    outputs = ["dupAvg1", "uniAvg1", "dupAvg2", "uniAvg2"]
    run = _run(folder, "linkage_evolution", inputs, outputs, "--nodes", "s1Links=s1", "--nodes", "s2Links=s2")
    first, second = _read(folder, "s1"), _read(folder, "s2")
    copies = [
        set(pages.join(_read(folder, name), "id")["url"]) for pages, name in ((first, "dupAvg1"), (second, "dupAvg2"))
    ]
    if wrong := (copies[0] | copies[1]) - planted.exact.keys():
        raise SystemExit(f"these are not exact copies: {', '.join(wrong)}")
    growth = [
        _read(folder, f"{kind}Avg2")["avg2"][0]
        * second.height
        / (_read(folder, f"{kind}Avg1")["avg"][0] * first.height)
        for kind in ("dup", "uni")
    ]
    return run, len(copies[0] & copies[1]), growth


def _is_other_file(path: Path) -> bool:
    return path.suffix != ".html" and not path.is_dir()


def _link_to(urls: list[str], page: Path) -> None:
    page.write_text(page.name + "".join(f'<a href="{url.partition("/")[2]}"></a>' for url in urls))


def _snapshot(folder: Path, name: str) -> pl.DataFrame:
    writes = write_table("web", f"{name}.parquet", ["id", "url", "text"]) + write_table(
        "web.links", f"{name}-links.parquet"
    )
    (folder / f"{name}.toml").write_text(f'[operators.web]\ntype = "read"\npath = "live"\nformat = "html"\n{writes}')
    measure([*FLOW, "run", f"{name}.toml"], folder)
    return _read(folder, name)


def _run(folder: Path, program: str, inputs: list[str], outputs: list[str], *more: str) -> Measurement:
    flags = [f"--input={each}.parquet" for each in inputs] + [f"--output={each}={each}.parquet" for each in outputs]
    copy = shutil.copy(ROOT / "examples" / "wim" / f"{program}.wim", folder)
    return measure([*FLOW, "run", copy, *flags, *more], folder)


def _read(folder: Path, name: str) -> pl.DataFrame:
    return pl.read_parquet(folder / f"{name}.parquet")


def _row(site: str) -> list[object]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        planted = plant(sites_folder() / site, folder)
        content, traced = content_evolution(folder, planted)
        linkage, told, growth = linkage_evolution(folder, planted)
        pages = _read(folder, "s1").height
    if (traced, told) != (2 * EACH, EACH):
        raise SystemExit(f"{site}: {traced} of {2 * EACH} copies were traced, and {told} of {EACH} told from originals")
    costs = [f"{run.wall:.1f} s, {megabytes(run.memory)}" for run in (content, linkage)]
    found = [f"{traced} of {2 * EACH}", costs[0], f"{told} of {EACH}", costs[1]]
    return [site, f"{pages:,}", *found, *(f"{factor:.2f}×" for factor in growth)]


if __name__ == "__main__":
    headings = ["Copies traced", "Content evolution", "Exact copies told", "Linkage evolution"]
    rows = map(_row, sys.argv[1:] or ["git", "postgres", "sqlite", "python"])
    print_table(["Site", "Pages", *headings, "Copies' rank", "Others' rank"], rows)
