"""The shapes of a crawl's outputs, which archives and folders of pages share."""

import polars as pl

import flow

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
    }
)
"""`headers` has a "Name: value" line for each header, joined by line feeds. They describe `body`, which is stored
without its transfer and content encodings."""

OUTLINK_COLUMNS = pl.Schema({"start": pl.Int64, "url": pl.String, "anchor": pl.String})
LINK_COLUMNS = pl.Schema({"start": pl.Int64, "end": pl.Int64, "anchor": pl.String})
CHANGE_COLUMNS = pl.Schema({"url": pl.String, "change": pl.String, "text": pl.String, "previous_text": pl.String})
ERROR_COLUMNS = pl.Schema({"url": pl.String, "reason": pl.String})


def page_shapes(operator: str) -> dict[str, flow.Shape]:
    """The outputs of the operator with this name, for `Plan.output`.

    `links` has one row for each pair of linked pages, and a row with a null `end` for a page that links to none.
    """
    pages = f"{operator}.main"
    return {
        "main": flow.Shape(PAGE_COLUMNS, on_request=frozenset({"headers", "body"})),
        "outlinks": flow.Shape(OUTLINK_COLUMNS, references={"start": pages}),
        "links": flow.Shape(LINK_COLUMNS, references={"start": pages, "end": pages}, padded=True),
        "changes": flow.Shape(CHANGE_COLUMNS),
        "errors": flow.Shape(ERROR_COLUMNS),
    }
