"""From rows of `transaction` and `item` to the numbers that the miners work on."""

import polars as pl

from operators.wim.kernels.itemsets.patterns import Transactions


def encode(entries: pl.LazyFrame, least: int) -> tuple[pl.Series, Transactions]:
    """The items that occur at least `least` times, in order, and their entries. Only those are held in memory."""
    entries = entries.drop_nulls("item")
    common = entries.group_by("item").len().filter(pl.col("len") >= least).select("item").sort("item")
    items = common.collect(engine="streaming")
    kept = entries.join(items.lazy().with_row_index("number"), "item", maintain_order="left").drop("item")
    ordered = kept.collect(engine="streaming").sort("transaction", maintain_order=True)
    return items["item"], Transactions(ordered["transaction"].rle_id().to_numpy(), ordered["number"].to_numpy())
