"""A crawl's outputs: their columns, and how their rows are made. Archives and folders of pages share them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import polars as pl

import flow

MAX_REDIRECTS = 10

PAGE_COLUMNS = pl.Schema(
    {
        "id": pl.Int64(),
        "url": pl.String(),
        "status": pl.Int64(),
        "fetched_at": pl.Datetime("us", "UTC"),
        "changed": pl.Boolean(),
        "depth": pl.Int64(),
        "title": pl.String(),
        "text": pl.String(),
        "html": pl.String(),
        "headers": pl.String(),
        "body": pl.Binary(),
        "content_type": pl.String(),
        "requested_url": pl.String(),
        "digest": pl.String(),
    }
)
"""`headers` has a "Name: value" line for each header, joined by line feeds. They describe `body`, which is stored
without its transfer and content encodings. `content_type` is the media type alone. `requested_url` is the URL whose
redirects led to the page, or else its own. `digest` is equal for two rows only if their bodies and types are."""

_ON_REQUEST = frozenset({"headers", "body", "content_type", "requested_url", "digest"})

OUTLINK_COLUMNS = pl.Schema({"start": pl.Int64, "url": pl.String, "anchor": pl.String})
LINK_COLUMNS = pl.Schema({"start": pl.Int64, "end": pl.Int64, "anchor": pl.String})
CHANGE_COLUMNS = pl.Schema({"url": pl.String, "change": pl.String, "text": pl.String, "previous_text": pl.String})
ERROR_COLUMNS = pl.Schema({"url": pl.String, "reason": pl.String})
REQUEST_COLUMNS = pl.Schema(
    {
        "url": pl.String,
        "outcome": pl.String,
        "status": pl.Int64,
        "reason": pl.String,
        "referrer": pl.String,
        "redirect_to": pl.String,
        "content_type": pl.String,
    }
)
_PACKED = pl.Schema({"start": pl.Int64, "page": pl.String, "url": pl.String, "anchor": pl.String})


def page_shapes(operator: str) -> dict[str, flow.Shape]:
    """The outputs of the operator with this name, for `Plan.output`.

    `links` has one row for each pair of linked pages, and a row with a null `end` for a page that links to none.
    """
    pages = f"{operator}.main"
    return {
        "main": flow.Shape(PAGE_COLUMNS, on_request=_ON_REQUEST),
        "outlinks": flow.Shape(OUTLINK_COLUMNS, references={"start": pages}),
        "links": flow.Shape(LINK_COLUMNS, references={"start": pages, "end": pages}, padding="end"),
        "changes": flow.Shape(CHANGE_COLUMNS),
        "errors": flow.Shape(ERROR_COLUMNS),
    }


def frame(schema: flow.Columns, names: Iterable[str], values: Mapping[str, Iterable[object]]) -> pl.DataFrame:
    """The named columns. Only their values are read, so those of the others may be lazy. Text may come as UTF-8."""
    columns = []
    for name in names:
        cells = list(values[name])
        is_utf8 = isinstance(next((cell for cell in cells if cell is not None), None), bytes)
        columns.append(pl.Series(name, cells, pl.Binary if is_utf8 else schema[name]).cast(schema[name]))
    return pl.DataFrame(columns)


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
