"""The loop: pages join the ring and are counted as they come. After the last, the ring is frozen for its laps."""

from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from dataclasses import asdict, dataclass
from typing import Literal

import polars as pl

import flow
from operators.dice import intake
from operators.dice.options import DiceOptions
from operators.dice.pool import Pool
from operators.dice.report import exact_table, provisional_table
from operators.dice.ring import Ring, View
from operators.dice.search import Search
from operators.dice.shares import Yield

_EXPORT_LAPS = 3


@dataclass
class Cursor:
    phase: Literal["growing", "sealed", "tidying", "lapping", "resting"] = "growing"
    rows: int = 0
    """Of this round's input."""
    admitted: int = 0
    """Of the rows that wait in the spool."""
    visits: int = 0
    """Since the ring was frozen."""


@dataclass(frozen=True)
class Step:
    """What a slice of work did."""

    pages: Counter[str] | None = None
    has_news: bool = False


class Miner:
    def __init__(self, state: flow.State, options: DiceOptions, read: Callable[[pl.DataFrame], pl.Series]) -> None:
        """`read` gives the words of some pages."""
        self._state = state
        self._options = options
        self._read = read
        self._arrived = state.spool("arrived")
        self.ring = Ring(state, options.window)
        self.cursor = Cursor(**state.get("cursor", {}))
        self.search = Search.begin(options)
        if saved := state.get("search"):
            yields = {int(number): Yield(**record) for number, record in saved["yields"].items()}
            self.search = Search(options, Pool.decode(state.segment("pool").read()), yields, saved["redraws"])
        self._saved_pool = self.search.pool

    @property
    def lap(self) -> float:
        return min(self._options.laps, self.cursor.visits / max(1, len(self.ring.view.shelves)))

    def save(self) -> None:
        self.ring.save()
        self._state.put("cursor", asdict(self.cursor))
        if (search := self.search).pool is not self._saved_pool:
            self._state.drop_segment("pool")
            self._state.segment("pool").append(search.pool.encode())
            yields = {number: asdict(record) for number, record in search.yields.items()}
            self._state.put("search", {"yields": yields, "redraws": search.redraws})
            self._saved_pool = search.pool

    def start_round(self) -> None:
        self._arrived.clear()
        self.ring.start_round()
        self.cursor = Cursor()

    def take(self, batch: pl.DataFrame) -> None:
        self._arrived.append(intake.as_pages(batch, self.cursor.rows, self._options))
        self.cursor.rows += batch.height

    def end_round(self) -> None:
        self.ring.end_round()
        self.search.pool = self.search.pool.reset()
        self.cursor.phase = "tidying"

    @property
    def has_work(self) -> bool:
        if self.cursor.phase == "growing":
            return bool(self._arrived) or intake.room(self.ring, self._options.window) <= 0
        return self.cursor.phase != "resting"

    def step(self) -> Step:
        match self.cursor.phase:
            case "growing":
                room = intake.room(self.ring, self._options.window)
                return self._admit(room) if room > 0 else self._seal()
            case "sealed":
                return self._redraw()
            case "tidying":
                return self._tidy()
        return self._go_round()

    def provisional(self, top: int) -> pl.DataFrame:
        return provisional_table(self.search.pool, self.ring.view, self._options, top)

    def results(self, with_cliques: bool) -> pl.DataFrame:
        """Before the laps the pool may not have met the latest pages, so a copy of it runs a few laps first."""
        if self.cursor.phase == "resting" or self.lap >= _EXPORT_LAPS:
            return exact_table(self.search.pool, self.ring.view, self._options, with_cliques)
        ring, search = self.ring.with_tail(), deepcopy(self.search)
        search.pool = search.pool.reset()
        visits = 0
        while _visit(search, ring, visits, min(_EXPORT_LAPS, self._options.laps)):
            visits += 1
        return exact_table(search.pool, ring, self._options, with_cliques)

    def _admit(self, room: int) -> Step:
        kinds = intake.admit(self.ring, self._arrived.batch_at(self.cursor.admitted), room, self._read)
        self.cursor.admitted += kinds.total()
        if self.cursor.admitted == len(self._arrived):
            self._arrived.clear()
            self.cursor.admitted = 0
        return Step(pages=kinds)

    def _seal(self) -> Step:
        self.ring.seal()
        self.cursor.phase = "sealed"
        return Step()

    def _redraw(self) -> Step:
        """A ring smaller than a window is kept as one block, so that each of its redraws is a whole lap."""
        ring = self.ring.view
        if ring.width <= self._options.window:
            self.search.pool = self.search.pool.reset()
            if self.ring.tidy():
                return Step()
        if ring.shelves:
            self.search.visit(ring, max(ring.shelves), growing=True)
        self.cursor.phase = "growing"
        return Step(has_news=True)

    def _tidy(self) -> Step:
        if self.ring.waiting:
            self.ring.seal()
        elif not self.ring.tidy():
            self.cursor.phase = "lapping"
        return Step()

    def _go_round(self) -> Step:
        ring, cursor = self.ring.view, self.cursor
        if not _visit(self.search, ring, cursor.visits, self._options.laps):
            cursor.phase = "resting"
            return Step()
        cursor.visits += 1
        return Step(has_news=cursor.visits % len(ring.shelves) == 0)


def _visit(search: Search, ring: View, visits: int, laps: int) -> bool:
    """Make the next visit, if one is left. After the last lap no more is drawn, and the last draws finish theirs."""
    blocks = list(ring.shelves)
    if not blocks or visits >= (laps + 1) * len(blocks) - 1:
        return False
    search.visit(ring, blocks[visits % len(blocks)], draw=visits < laps * len(blocks))
    return True
