"""The links of a round's pages, as they are seen and as a graph among those pages."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import polars as pl

import flow

MAX_REDIRECTS = 10

_PACKED = pl.Schema({"start": pl.Int64, "page": pl.String, "url": pl.String, "anchor": pl.String})


def pack(pages: Iterable[tuple[int, str, Sequence[str], Sequence[str] | None]]) -> pl.DataFrame:
    """A row for each page's id, URL, links and anchors. Joined strings reach Polars much faster than lists do."""
    rows = [
        (id, page, "\n".join(urls) or None, "\n".join(anchors or [""] * len(urls)) if urls else None)
        for id, page, urls, anchors in pages
    ]
    return pl.DataFrame(rows, _PACKED, orient="row")


def outlinks(packed: pl.DataFrame) -> pl.DataFrame:
    links = packed.drop_nulls("url").select("start", pl.col("url", "anchor").str.split("\n"))
    return links.explode("url", "anchor")


def among(packed: flow.Spool, redirects: Mapping[str, str]) -> Iterator[pl.DataFrame]:
    """One link for each pair of different pages, with its first anchor that says something."""
    if not packed:
        return
    pages = packed.scan().select(url="page", end="start").collect()
    moved = pl.DataFrame(
        {"source": list(redirects), "url": [_destination(url, redirects) for url in redirects]},
        {"source": pl.String, "url": pl.String},
    )
    ends = pl.concat([pages, moved.join(pages, on="url").select(url="source", end="end")])
    for part in packed:
        anchor = pl.col("anchor")
        links = (
            outlinks(part)
            .join(ends, on="url", maintain_order="left")
            .filter(pl.col("start") != pl.col("end"))
            .group_by("start", "end", maintain_order=True)
            .agg(anchor.filter(anchor != "").first())
            .with_columns(anchor.fill_null(""))
        )
        yield part.select("start").join(links, on="start", how="left", maintain_order="left_right")


def _destination(url: str, redirects: Mapping[str, str]) -> str:
    for _ in range(MAX_REDIRECTS):
        url = redirects.get(url, url)
    return url
