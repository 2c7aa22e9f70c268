"""Making blocks: from pages' words, a few hundred pages at a time, and from other blocks."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import coo_array

from operators.dice.arrays import Mask, ids_of, starts_of, transposed
from operators.dice.block import Block

_PAGES_AT_ONCE = 500


@dataclass(frozen=True)
class Indexed:
    """A block, with what it takes to report from it."""

    block: Block
    spellings: pl.Series
    """Of each row."""
    pages: pl.DataFrame
    """For each place, its `key`, its `url` and its `length` in distinct words."""

    def only(self, present: Mask) -> "Indexed":
        """Without the other pages, their places, and the words that only they had."""
        block, width = self.block.only(present), int(present.sum())
        places = (np.cumsum(present) - 1).astype(np.uint32)[block.places]
        used = block.counts > 0
        closed = Block(block.words[used], starts_of(block.counts[used]), places, width, width)
        return Indexed(closed, self.spellings.filter(used), self.pages.filter(present))


def indexed(batches: Iterable[pl.DataFrame]) -> Indexed:
    """One block for some batches of `key`, `url` and `words`."""
    return joined([_piece(pages) for batch in batches for pages in batch.iter_slices(_PAGES_AT_ONCE)])


def joined(pieces: list[Indexed]) -> Indexed:
    blocks = [piece.block for piece in pieces]
    words, first, rows = np.unique(np.concatenate([b.words for b in blocks]), return_index=True, return_inverse=True)
    *offsets, width = starts_of(np.array([block.width for block in blocks])).tolist()
    places = np.concatenate([b.places.astype(np.int32) + offset for b, offset in zip(blocks, offsets, strict=True)])
    owners = np.repeat(rows.astype(np.int32), np.concatenate([block.counts for block in blocks]))
    matrix = coo_array((np.ones(len(places), bool), (owners, places)), shape=(len(words), width)).tocsr()
    block = Block(words, matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), width, width)
    spellings = pl.concat([piece.spellings for piece in pieces]).gather(first)
    return Indexed(block, spellings, pl.concat([piece.pages for piece in pieces]))


def _piece(pages: pl.DataFrame) -> Indexed:
    flat, lengths = pages["words"].explode().drop_nulls(), pages["words"].list.len()
    spellings = flat.unique().rename("word")
    ids = ids_of(spellings)
    order = np.argsort(ids)
    spellings = spellings.gather(order)
    rows = flat.replace_strict(spellings, pl.int_range(len(ids), eager=True), return_dtype=pl.Int64).to_numpy()
    starts, places = transposed(starts_of(lengths.to_numpy().astype(np.int64)), rows, len(ids))
    block = Block(ids[order], starts, places.astype(np.uint32), pages.height, pages.height)
    return Indexed(block, spellings, pages.select("key", "url", length=lengths))
