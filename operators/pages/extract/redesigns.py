"""Notices that a site's markup has changed under the selectors, by comparing a round with the last good one."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

import polars as pl

import flow
from operators.pages.extract.picking import has_value

ROWS = ""
"""Stands for the rows themselves among the names of columns."""

_SCHEMA = pl.Schema({"site": pl.String, "page": pl.Int64, "column": pl.String, "usual": pl.Boolean})
_USUAL = 0.9
"""The share of a page's rows in which a column must have a value to count as always there."""
_NOTICEABLE = 1 / 20
"""In a crawl of many sites some change every day, so those that did must have this share of the sites or matches."""


class MatchHistory:
    """Which columns had values on which pages. Each page also has a record whose column is null."""

    def __init__(self, state: flow.State) -> None:
        self._state = state
        self._spools = [state.spool(f"matches-{turn}", _SCHEMA) for turn in (0, 1)]
        self._turn: int = state.get("matches-turn", 0)

    def start_round(self) -> None:
        self._spools[self._turn].clear()

    def add(self, urls: Sequence[str | None], rows_by_page: Sequence[Sequence[dict[str, Any]]]) -> None:
        records = [record for url, rows in zip(urls, rows_by_page, strict=True) for record in _records(url or "", rows)]
        self._spools[self._turn].append(pl.DataFrame(records, _SCHEMA, orient="row"))

    def commit_round(self) -> None:
        if self._spools[self._turn]:
            self._turn = 1 - self._turn
            self._state.put("matches-turn", self._turn)
            self._spools[self._turn].clear()

    def lost(self) -> tuple[str, str, int] | None:
        """A column (or `ROWS`) that a site always had and now has nowhere, that site, and on how many pages it was.

        Only like is compared with like. Behind a filter or a window a round may hold quite other pages than the last,
        and then it proves nothing.
        """
        now, before = self._spools[self._turn].scan(), self._spools[1 - self._turn].scan()
        pages_now = now.filter(pl.col("column").is_null()).select("site", "page", is_back=True).unique()
        before = before.join(pages_now, on=["site", "page"], how="left")
        is_page = pl.col("column").is_null()
        sites = before.group_by("site").agg(
            pages=is_page.sum(), with_rows=(pl.col("column") == ROWS).sum(), any_back=pl.col("is_back").any()
        )
        usual = before.filter("usual").group_by("site", "column").agg(had=pl.len(), back=pl.col("is_back").sum())
        has_moved = pl.col("any_back") & (pl.col("had") >= 5) & (2 * pl.col("pages_now") >= pl.col("pages"))
        lost = (
            usual.join(sites, on="site")
            .filter(2 * pl.col("had") > pl.col("with_rows"))
            .with_columns(all_sites=pl.len().over("column"), all_had=pl.col("had").sum().over("column"))
            .join(now.select("site", "column").unique(), on=["site", "column"], how="anti")
            .join(pages_now.group_by("site").agg(pages_now=pl.len()), on="site")
            .filter((2 * pl.col("back") >= pl.col("had")) | has_moved)
            .filter(
                (pl.len().over("column") >= _NOTICEABLE * pl.col("all_sites"))
                | (pl.col("had").sum().over("column") >= _NOTICEABLE * pl.col("all_had"))
            )
            .sort(pl.col("column") != ROWS, -pl.col("had").cast(pl.Int64), "column", "site")
            .select("column", "site", "had")
            .collect()
        )
        return lost.row(0) if lost.height else None


def _records(url: str, rows: Sequence[dict[str, Any]]) -> Iterator[tuple[str, int, str | None, bool]]:
    site, page = _site(url), zlib.crc32(url.encode())
    yield site, page, None, False
    filled = Counter(name for row in rows for name, value in row.items() if has_value(value))
    if filled:
        yield site, page, ROWS, True
    yield from ((site, page, name, count >= _USUAL * len(rows)) for name, count in filled.items())


def _site(url: str) -> str:
    try:
        return urlsplit(url).netloc
    except ValueError:
        return ""
