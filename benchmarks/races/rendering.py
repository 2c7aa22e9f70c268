"""A shop whose every page a script builds from JSON, and testweb, which is static, under `render = "auto"`."""

import json
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.measure import FLOW
from benchmarks.race import Entrant, Race, peer
from benchmarks.testweb import crawl_table, serve, write_table
from tests.crawler.sites import Reply, Site

RUN = [*FLOW, "run", "spec.toml"]
PAGES = 300
SHELL = '<!doctype html><title>Shop</title><div id="root"></div><script src="/app.js"></script>'
SCRIPT = """fetch("/api" + location.pathname).then((answer) => answer.json()).then((item) => {
    const links = item.related.map((id) => `<li><a href="/item/${id}">Item ${id}</a>`).join("");
    root.innerHTML = `<h1>${item.name}</h1><p>${item.about}</p><ul>${links}</ul>`;
})"""


def races(scale: float) -> Iterator[Race]:
    save = write_table("web", "pages.jsonl", ["url", "text"])

    def entrant(name: str, seeds: list[str], **options: object) -> Entrant:
        spec = crawl_table(seeds, **options) + save
        return Entrant(name, RUN, _words, lambda folder: (folder / "spec.toml").write_text(spec))

    shop = _shop(round(PAGES * scale))
    try:
        seed = f"{shop.url}/item/0"
        crawlee = Entrant("Crawlee with Playwright", peer("crawlee_render.py", "pages.jsonl", seed), _words)
        yield Race("Render 300 pages that a script builds", entrant("flow", [seed], render=True), [crawlee])
    finally:
        shop.close()
    with serve() as sites:
        seeds = list(sites.values())
        auto, plain = entrant("flow", seeds, render="auto"), entrant("flow without `render`", seeds)
        yield Race('Crawl testweb with `render = "auto"`', auto, [plain], _nearly_same)


def _shop(count: int) -> Site:
    pages: dict[str, object] = {
        "/app.js": Reply(SCRIPT, type="text/javascript", headers={"Cache-Control": "max-age=600"})
    }
    for id in range(count):
        related = [(10 * id + step) % count for step in range(1, 11)]
        item = {"name": f"Item {id}", "about": f"Number {id} is well made. " * 40, "related": related}
        pages |= {f"/item/{id}": Reply(SHELL), f"/api/item/{id}": Reply(json.dumps(item), type="application/json")}
    return Site(pages)


def _words(folder: Path) -> dict[str, int]:
    """How many each page has."""
    pages = pl.scan_ndjson(folder / "pages.jsonl").select("url", pl.col("text").str.count_matches(r"\S+"))
    return dict(pages.collect().rows())


def _nearly_same(ours: dict[str, int], theirs: dict[str, int]) -> bool:
    return len(ours.keys() & theirs.keys()) >= 0.995 * len(theirs)
