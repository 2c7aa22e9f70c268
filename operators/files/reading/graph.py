"""From the URLs that pages link to, to the ids of pages. `names` has a `key` for each URL, and its page as `end`."""

import polars as pl

_MOST_REDIRECTS = 10


def folder_names(names: pl.DataFrame) -> pl.DataFrame:
    """A saved page also answers to its folder if it is the index, and to its name without the extension."""
    key = pl.col("key")
    shorter = (key.str.replace(r"(^|/)index\.x?html?$", ""), key.str.replace(r"\.x?html?$", ""))
    return pl.concat([names, *(names.with_columns(alias) for alias in shorter)])


def with_redirects(names: pl.DataFrame, redirects: pl.DataFrame) -> pl.DataFrame:
    redirects = redirects.unique("key", keep="first", maintain_order=True)
    found = [names.unique("key", keep="first", maintain_order=True)]
    for _ in range(_MOST_REDIRECTS):
        found.append(redirects.join(found[-1], left_on="to", right_on="key").select("key", "end"))
    return pl.concat(found)


def resolve_links(links: pl.DataFrame, names: pl.DataFrame, in_folder: bool) -> pl.DataFrame:
    """One row for each pair of linked pages, and one with a null `end` for a start that links to none."""
    key = pl.col("url")
    if in_folder:  # mirrors keep each site in a folder named after its host
        key = key.str.replace(r"^https?://", "").str.replace(r"/?(\?.*)?$", "")
    joined = links.with_columns(key=key).join(names, on="key", how="left", maintain_order="left")
    is_link = (pl.col("end") != pl.col("start")).fill_null(False)
    kept = joined.filter(is_link | ~is_link.any().over("start"))
    pairs = kept.select("start", pl.when(is_link).then("end"), pl.when(is_link).then("anchor"))
    return pairs.unique(["start", "end"], keep="first", maintain_order=True)
