"""The pages that hold each set of a table."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from operators.arrays import Ints, chunks, owners, ranges
from operators.dice.arrays import Ids, ids_of
from operators.dice.block import Block, listed
from operators.dice.ring import RingView

_SETS_AT_ONCE = 256
_ROWS_AT_ONCE = 1_000_000
_PAGES = pl.Schema({"set": pl.Int64(), "key": pl.String(), "url": pl.String(), "length": pl.UInt32()})


def pages_of(table: pl.DataFrame, ring: RingView) -> Iterator[pl.DataFrame]:
    """For rows of `words` and `count`: each one's number as `set`, with each page's `key`, `url` and `length`."""
    sets = _as_ids(table["words"])
    for part in chunks(table["count"].to_numpy(), _ROWS_AT_ONCE):
        found = [_PAGES.to_frame()]
        for number, block in ring:
            pages = ring.blocks[number].pages()
            found += [
                pages[places].select(pl.Series("set", rows + part.start), pl.all())
                for rows, places in holding(sets[part], block)
            ]
        yield pl.concat(found).sort("set", "key")


def holding(sets: Ids, block: Block) -> Iterator[tuple[Ints, Ints]]:
    """Each set's position beside each place that holds it, a few sets at a time."""
    for chunk, held in block.holders(sets, block.find(sets)):
        for start in range(0, len(chunk), _SETS_AT_ONCE):
            rows, places = listed(held[start : start + _SETS_AT_ONCE])
            yield chunk[start + rows], places


def _as_ids(words: pl.Series) -> Ids:
    sizes = words.list.len().to_numpy().astype(np.int64)
    sets = np.zeros((len(words), sizes.max(initial=2)), np.uint64)
    sets[owners(sizes), ranges(np.zeros_like(sizes), sizes)] = ids_of(words.explode().drop_nulls())
    return sets
