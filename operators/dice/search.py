"""One visit to a block: draw new sets, count, judge, and drop the least interesting."""

import math
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from operators.dice.arrays import Floats, Ids, Mask, keys_of, sizes_of
from operators.dice.block import Block
from operators.dice.fold import varied
from operators.dice.material import Material
from operators.dice.options import DiceOptions
from operators.dice.pool import Pool, interest
from operators.dice.ring import View
from operators.dice.shares import CLASSIC_RULES, RULES, Yield, adaptive_shares

_POOLS_A_LAP = 1.5
"""Most draws are dropped long before their lap is over, so a lap can draw more than the pool holds."""
_THREADS = 2
_DRAWS_A_POSTING = 10
"""A few short pages do not need a whole pool of draws."""


@dataclass
class Search:
    """It depends only on the options, the ring and its own fields, so a restored one goes on as it would have."""

    options: DiceOptions
    pool: Pool
    yields: dict[int, Yield]
    redraws: int = 0

    @classmethod
    def begin(cls, options: DiceOptions) -> "Search":
        rules = CLASSIC_RULES if options.mode == "classic" else RULES
        pool = Pool.empty(options.max_size)
        return cls(options, pool, {rule.number: Yield() for rule in rules if rule.smallest <= options.max_size})

    def shares(self) -> Floats:
        if self.options.mode == "classic":
            return np.full(len(self.yields), 1 / len(self.yields))
        return adaptive_shares(list(self.yields.values()))

    def yield_table(self) -> pl.DataFrame:
        rows = [
            (number, RULES[number - 1].description, share, record.drawn, record.paid)
            for (number, record), share in zip(self.yields.items(), self.shares().tolist(), strict=True)
        ]
        return pl.DataFrame(rows, schema=["rule", "draws", "share", "drawn", "reached the top"], orient="row")

    def visit(self, ring: View, number: int, *, growing: bool = False, draw: bool = True) -> None:
        """On a frozen ring a set is judged after a whole lap. While the ring grows it is judged by what it has met."""
        block, pool, max_size = ring.block(number), self.pool, self.options.max_size
        is_judged = np.zeros(len(pool), bool) if growing else pool.visits >= len(ring.shelves)
        bars = self._bars(pool if growing else pool[is_judged])
        with ThreadPoolExecutor(_THREADS) as threads:
            old = threads.submit(self._counted, pool[~is_judged], number, block)
            drawn, asked = self._draw(ring, block, growing, threads) if draw else (Pool.empty(max_size), {})
            shares = [drawn[rows] for rows in np.array_split(np.arange(len(drawn)), _THREADS)]
            new = threads.map(
                lambda sets: self._counted(sets[~self._is_losing(sets, ring, bars)], number, block), shares
            )
            counting = sum(new, old.result())
        is_due = np.full(len(counting), growing) | (counting.visits >= len(ring.shelves))
        counting.interest[is_due] = counting.measured(self.options.min_support)[is_due]
        # A set that lacks support stays open while there are pages that it has not met.
        is_open = ~is_due | ((counting.interest == -np.inf) & (counting.pages < ring.pages))
        winners = self._winners(pool[is_judged] + counting[~is_open])
        self._pay(winners, asked)
        self.pool = winners + self._hopeful(counting[is_open], ring, bars, growing)
        self.redraws += 1

    def _counted(self, pool: Pool, number: int, block: Block) -> Pool:
        pool.count_in(number, block, signed=self.options.folds)
        return pool

    def _bars(self, judged: Pool) -> Floats:
        """By size, the interest to beat."""
        bars, sizes = np.full(self.options.max_size + 1, -np.inf), sizes_of(judged.sets)
        for size in range(2, len(bars)):
            if len(scores := judged.interest[sizes == size]) >= self.options.kept:
                bars[size] = np.partition(scores, -self.options.kept)[-self.options.kept]
        return bars

    def _draw(self, ring: View, block: Block, growing: bool, threads: Executor) -> tuple[Pool, dict[int, int]]:
        """New sets, and how many each rule was asked for. Every block of a lap gets its part of the free room."""
        options, pool = self.options, self.pool
        room = min(options.pool - len(pool), math.ceil(_POOLS_A_LAP * options.pool / len(ring.shelves)))
        room = min(room, _DRAWS_A_POSTING * len(block.places))
        random = np.random.default_rng([options.seed % 2**64, self.redraws])
        frequencies, interesting = ring.frequencies.of(block.words), pool[pool.best(options.kept)]
        material = Material(options, random, block, frequencies, ring.pages, interesting, growing, room)
        if room <= 0 or len(material.usable) < 2:
            return Pool.empty(self.options.max_size), {}
        asked = dict(zip(self.yields, random.multinomial(room, self.shares()).tolist(), strict=True))
        own = {
            number: replace(material, random=one) for number, one in zip(asked, random.spawn(len(asked)), strict=True)
        }

        def by_rule(number: int) -> Ids:
            return _as_sets(RULES[number - 1].draw(own[number], asked[number]), options.max_size)

        draws = list(threads.map(by_rule, reversed(asked)))[::-1]  # the last rules take longest
        sets, rule = np.vstack(draws), np.repeat(list(asked), [len(sets) for sets in draws])
        is_new = pl.Series(keys_of(np.vstack([pool.sets, sets]))).is_first_distinct().to_numpy()[len(pool) :]
        return Pool.of(sets[is_new], rule[is_new]), asked

    def _ceiling(self, pool: Pool, ring: View) -> Floats:
        """The interest that each set would end with if it were on every page to come that its rarest word is on."""
        frequencies = ring.frequencies.of(pool.sets)
        to_come = np.minimum.reduce(np.where(pool.sets != 0, frequencies - pool.word_counts, ring.pages).T)
        count = pool.count + np.maximum(to_come, 0)
        return interest(pool.sets, np.where(count >= self.options.min_support, count, 0), frequencies, ring.pages)

    def _is_losing(self, pool: Pool, ring: View, bars: Floats) -> Mask:
        return np.asarray(self._ceiling(pool, ring) <= bars[sizes_of(pool.sets)])

    def _winners(self, judged: Pool) -> Pool:
        judged = judged.ranked()
        if self.options.folds:
            judged = judged[varied(judged)]
        return judged[judged.best(self.options.kept)]

    def _hopeful(self, unjudged: Pool, ring: View, bars: Floats, growing: bool) -> Pool:
        """A growing ring gives no set its whole lap, so there the ones that have been seen most stay."""
        hopeful = unjudged[(unjudged.interest > -np.inf) | ~self._is_losing(unjudged, ring, bars)]
        return hopeful[np.argsort(-hopeful.count, kind="stable")[: self.options.pool // 5]] if growing else hopeful

    def _pay(self, winners: Pool, asked: dict[int, int]) -> None:
        top = winners[winners.best(self.options.top)]
        sizes = sizes_of(top.sets)
        for number, record in self.yields.items():
            record.record(asked.get(number, 0), np.bincount(sizes[top.rule == number], minlength=top.sets.shape[1] + 1))
        winners.rule[:] = 0


def _as_sets(words: Ids, max_size: int) -> Ids:
    """Rows of words as sets, without those that are too small or too large once repeats are dropped."""
    if words.shape[1] == 2:
        words = words[words[:, 0] != words[:, 1]]
    else:
        words = np.sort(words, axis=1)
        words[:, 1:][words[:, 1:] == words[:, :-1]] = 0
        sizes = sizes_of(words)
        words = np.sort(words[(sizes >= 2) & (sizes <= max_size)], axis=1)[:, ::-1][:, :max_size]
    return np.pad(words, ((0, 0), (0, max_size - words.shape[1])))
