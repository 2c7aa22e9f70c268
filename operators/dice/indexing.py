"""Making blocks: from the text of some pages, and from other blocks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from operators.arrays import Mask, ranges
from operators.dice.arrays import ids_of, starts_of, transposed
from operators.dice.block import Block
from operators.text.directory import HashDirectory
from operators.text.shingles import sort_each
from operators.text.word_hashes import WordSpans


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


def indexed(pages: pl.DataFrame, stop_words: Sequence[str] = ()) -> Indexed:
    """A block for rows of `key`, `url` and `text`."""
    spans = WordSpans.of(pages["text"])
    hashes = spans.hashes()
    firsts = pl.Series(hashes).arg_unique().to_numpy()
    firsts = firsts[np.argsort(hashes[firsts])]
    directory, spellings = HashDirectory(hashes[firsts]), spans.spellings(firsts)
    lengths, is_distinct = sort_each(spans.counts, hashes)
    starts, places = transposed(starts_of(lengths), directory.find(hashes[is_distinct]), len(firsts))

    ids, counts = ids_of(spellings), np.diff(starts)
    rows = np.argsort(ids)
    rows = rows[~spellings.is_in(stop_words).to_numpy()[rows]] if stop_words else rows
    places = places[ranges(starts[rows], counts[rows])]
    block = Block(ids[rows], starts_of(counts[rows]), places.astype(np.uint32), pages.height, pages.height)
    length = pl.Series(np.bincount(places, minlength=pages.height), dtype=pl.UInt32)
    return Indexed(block, spellings.gather(rows), pages.select("key", "url", length=length))


def joined(pieces: list[Indexed]) -> Indexed:
    if len(pieces) == 1:
        return pieces[0]
    block, first = Block.joined([piece.block for piece in pieces])
    spellings = pl.concat([piece.spellings for piece in pieces]).gather(first)
    return Indexed(block, spellings, pl.concat([piece.pages for piece in pieces]))
