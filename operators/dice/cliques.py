"""What folding hides: all the words that share a set's pages."""

import numpy as np
import polars as pl

from operators.arrays import Ints
from operators.dice.arrays import transposed
from operators.dice.fold import SAME_PAGES
from operators.dice.pool import SetPool
from operators.dice.ring import RingView

MAX_WORDS = 100


def companions(pool: SetPool, ring: RingView) -> pl.Series:
    """For each set, the other words of its example page that are on nearly the same pages as the set."""
    blocks = np.unique(pool.example >> 32).tolist()
    none = pl.DataFrame(schema={"set": pl.Int64, "id": pl.UInt64, "word": pl.String})
    tried = pl.concat([none, *(_candidates(pool, ring, number) for number in blocks)])
    owners = tried["set"].to_numpy()
    grown = SetPool.of(np.column_stack([tried["id"].to_numpy(), pool.sets[owners]]), np.zeros_like(owners))
    for number, block in ring:
        grown.count_in(number, block, signed=False)
    found = tried.filter(grown.count >= SAME_PAGES * np.maximum(pool.count[owners], grown.word_counts[:, 0]))
    sets = pl.DataFrame({"set": np.arange(len(pool))})
    return sets.join(found.group_by("set").agg("word"), "set", "left", maintain_order="left")["word"].fill_null([])


def _candidates(pool: SetPool, ring: RingView, number: int) -> pl.DataFrame:
    """The words of the examples in one block that are about as frequent as their sets."""
    block = ring.block(number)
    starts, rows = transposed(block.starts, block.places.astype(np.int64), block.width)
    frequencies = ring.frequencies.of(block.words)
    owners: list[Ints] = []
    chosen: list[Ints] = []
    for owner in np.flatnonzero(pool.example >> 32 == number):
        place = pool.example[owner] & 0xFFFFFFFF
        own = rows[starts[place] : starts[place + 1]]
        ratio = frequencies[own] / pool.count[owner]
        own = own[(ratio >= SAME_PAGES) & (ratio <= 2) & ~np.isin(block.words[own], pool.sets[owner])]
        chosen.append(own[np.argsort(frequencies[own], kind="stable")[:MAX_WORDS]])
        owners.append(np.full(len(chosen[-1]), owner))
    at = np.concatenate(chosen)
    words = ring.blocks[number].spellings().gather(at)
    return pl.DataFrame({"set": np.concatenate(owners), "id": block.words[at], "word": words})
