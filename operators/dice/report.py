"""From the pool to a table."""

import numpy as np
import polars as pl

from operators.dice.arrays import Ids, Ints, sizes_of
from operators.dice.block import listed
from operators.dice.fold import leaders, rough_leaders, sampled
from operators.dice.options import COLUMNS, DiceOptions
from operators.dice.pool import Pool
from operators.dice.ring import View

_LISTED = 256


def exact_table(pool: Pool, ring: View, options: DiceOptions) -> pl.DataFrame:
    """The best sets, each counted afresh over the whole ring."""
    pool = pool[pool.interest > -np.inf].reset()
    for number, block in ring:
        pool.count_in(number, block, signed=False)
    pool.interest = pool.measured(options.min_support)
    pool = pool[pool.best(len(pool) if options.folds else options.top)]
    samples = _survey(pool, ring)
    if options.folds:
        order = np.lexsort((-sizes_of(pool.sets), -pool.interest))
        pool = pool[leaders(pool.sets, samples, order, options.top)]
    return _table(pool, ring)


def provisional_table(pool: Pool, ring: View, options: DiceOptions, top: int) -> pl.DataFrame:
    """The best sets by the pages that each has met so far."""
    pool = pool[(pool.interest > -np.inf) & (pool.count >= options.min_support)]
    pool.interest = pool.measured(options.min_support)
    if options.folds:
        pool = pool[rough_leaders(pool, top)]
    return _table(pool[pool.best(top)], ring)


def _survey(pool: Pool, ring: View) -> Ids:
    """A sample of each set's pages. Its example becomes the shortest page: an index holds all and shows nothing."""
    samples = np.zeros(0, np.uint64)
    shortest = np.full(len(pool), np.iinfo(np.int64).max)
    for number, block in ring:
        lengths = ring.shelves[number].pages()["length"].to_numpy().astype(np.int64)
        hashes = np.random.default_rng(number).integers(0, 1 << 32, block.width, np.uint64)
        found, here = [samples], shortest.copy()
        for chunk, held in block.holders(pool.sets, block.find(pool.sets)):
            for start in range(0, len(chunk), _LISTED):
                owners, places = listed(held[start : start + _LISTED])
                owners = chunk[start + owners]
                np.minimum.at(here, owners, lengths[places] << 32 | places)
                found.append(sampled(owners.astype(np.uint64) << np.uint64(32) | hashes[places]))
        is_shorter = here >> 32 < shortest >> 32
        pool.example[is_shorter] = number << 32 | here[is_shorter] & 0xFFFFFFFF
        samples, shortest = sampled(np.concatenate(found)), here
    return samples


def _table(pool: Pool, ring: View) -> pl.DataFrame:
    blocks: Ints = pool.example >> 32
    parts = [_spelled(pool[blocks == number], ring, number) for number in np.unique(blocks).tolist()]
    table = pl.concat([pl.DataFrame(schema=COLUMNS), *parts])
    return table.sort(
        "size", "interest", "count", pl.col("words").list.join(" "), descending=[False, True, True, False]
    )


def _spelled(pool: Pool, ring: View, number: int) -> pl.DataFrame:
    """A set's example page holds all its words, so that page's block can spell them."""
    shelved = ring.shelves[number]
    spellings, rows = shelved.spellings(), np.searchsorted(shelved.vocabulary()[0], pool.sets)
    words = [
        pl.when(pl.Series(ids != 0)).then(spellings.gather(at)) for ids, at in zip(pool.sets.T, rows.T, strict=True)
    ]
    return pl.select(
        words=pl.concat_list(words).list.drop_nulls().list.sort(),
        size=pl.Series(sizes_of(pool.sets)),
        count=pl.Series(pool.count),
        pages=pl.Series(pool.pages),
        interest=pl.Series(pool.interest),
        url=shelved.pages()["url"].gather(pool.example & 0xFFFFFFFF),
    )
