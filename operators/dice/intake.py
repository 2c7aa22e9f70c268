"""From rows of input to pages in the ring, in a way that does not depend on how the rows were batched."""

from collections import Counter
from collections.abc import Callable
from hashlib import sha256

import numpy as np
import polars as pl

from operators.dice.options import DiceOptions
from operators.dice.ring import MAX_POSTINGS, Entry, Ring
from operators.text.tokens import words

FIRST_REDRAW = 100

_SLICE_BYTES = 2_000_000
_SLICE_ROWS = 5_000


def as_pages(batch: pl.DataFrame, position: int, options: DiceOptions) -> pl.DataFrame:
    """Rows of `key`, `url`, `content` and `is_html`. Merged crawls share ids, so a URL is the better key."""
    url, id = (pl.col(name).cast(pl.String) if name in batch else pl.lit(None, pl.String) for name in ("url", "id"))
    row = (pl.int_range(pl.len()) + position).cast(pl.String)
    key = pl.coalesce(pl.when(url != "").then("url " + url), pl.when(id != "").then("id " + id), "row " + row)
    # SQLite's JSON functions end a text at a NUL.
    key = key.str.replace_all("\0", "\ufffd", literal=True)
    html = pl.col("html").cast(pl.String) if options.content_only else pl.lit(None, pl.String)
    content = pl.coalesce(html, pl.col(options.column).cast(pl.String), pl.lit(""))
    return batch.select(key=key, url=url, content=content, is_html=html.is_not_null())


def word_sets(text: pl.Series, stop_words: list[str]) -> pl.Series:
    distinct = words(text).list.unique()
    return distinct.list.filter(~pl.element().is_in(stop_words)) if stop_words else distinct


def room(ring: Ring, window: int) -> int:
    """How many more pages the tail takes: a redraw comes at 100, 200, 400... pages, and then with every window."""
    if ring.tail_postings >= MAX_POSTINGS:
        return 0
    stored = ring.view.width
    due = min(max(FIRST_REDRAW, stored), window - stored) if stored < window else window
    return due - ring.waiting


def admit(ring: Ring, pages: pl.DataFrame, most: int, read: Callable[[pl.DataFrame], pl.Series]) -> Counter[str]:
    """Take in the first few of these pages, up to the one that fills the tail. Says how many were of each kind.

    `most` is the tail's room, and `read` gives the words of pages.
    """
    pages = _slice(pages)
    known = ring.find(pages["key"].to_list())
    digests = pl.Series([sha256(text).hexdigest()[:24] for text in pages["content"].cast(pl.Binary)])
    stored = pl.Series([known[key].digest if key in known else "" for key in pages["key"]])
    fresh = pages.with_columns(digest=digests).with_row_index("row").filter(digests != stored).head(most)
    if fresh.height:
        fresh = fresh.with_columns(words=read(fresh))
        postings = ring.tail_postings + fresh["words"].list.len().to_numpy().astype(np.int64).cumsum()
        fresh = fresh.head(int(np.searchsorted(postings, MAX_POSTINGS)) + 1)
        ring.append(fresh)
        if fresh.height == most or ring.tail_postings >= MAX_POSTINGS:
            pages = pages.head(fresh["row"][-1] + 1)
    return Counter(
        _mark(ring, known.get(key), same) for key, same in zip(pages["key"], digests == stored, strict=False)
    )


def _slice(pages: pl.DataFrame) -> pl.DataFrame:
    """A slice's worth of pages. It ends before a key comes again, so that the later page replaces the earlier."""
    pages = pages.head(_SLICE_ROWS)
    sizes = pages["content"].str.len_bytes().to_numpy().astype(np.int64).cumsum()
    repeats = (~pages["key"].is_first_distinct()).arg_true()
    return pages.head(min(int(np.searchsorted(sizes, _SLICE_BYTES)) + 1, *repeats.head(1), pages.height))


def _mark(ring: Ring, before: Entry | None, same: bool) -> str:
    if before is None:
        return "new"
    kind = "repeated" if ring.was_seen(before) else "unchanged" if same else "changed"
    if same:
        ring.see(before)
    else:
        ring.vacate(before)
    return kind
