"""Operators' tables, shared among all viewers and refreshed only as often as the flow can afford."""

import asyncio
import json
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import polars as pl

from flow.dashboard import cells
from flow.dashboard.bridge import Bridge
from flow.dashboard.view import View, chart_rows
from flow.errors import explain
from flow.panel import Table
from flow.runtime.channels.outlet import RECENT_ROWS
from flow.runtime.run import Run

T = TypeVar("T")

SHORTEST_LIFE = 1.5
_LIFE_FOR_A_SECOND_OF_WORK = 200
"""An operator stands still while it makes a table, so one table may take a two-hundredth of its time."""
_LONGEST_LIFE = 60.0
_SECONDS_OF_PATIENCE = 0.5
_PAGES_KEPT = 200


class TableFailed(Exception):
    """An operator's table raised an exception. That is the viewer's problem, and never the flow's."""


@dataclass(frozen=True)
class Source:
    operator: str
    name: str
    table: Table | None
    """None for the recent rows of the output with this name."""


@dataclass
class _Snapshot:
    frame: pl.DataFrame
    turns: int
    cost: float
    taken: float = field(default_factory=time.monotonic)
    pages: dict[View, tuple[str, str]] = field(default_factory=dict)
    """The id and the JSON of each page that has been asked for."""


class Tables:
    def __init__(self, run: Run, bridge: Bridge) -> None:
        self._run = run
        self._bridge = bridge
        self._snapshots: dict[Source, _Snapshot] = {}
        self._refreshes: dict[Source, asyncio.Task[None]] = {}
        self._shown: dict[str, tuple[Source, pl.DataFrame]] = {}
        """Pages as viewers see them, so that a row opens to its own detail though the table has changed."""

    async def page(self, source: Source, view: View) -> str:
        snapshot = await self._snapshot(source)
        if view not in snapshot.pages or snapshot.pages[view][0] not in self._shown:
            page, start = secrets.token_hex(8), time.monotonic()
            rows, text = await asyncio.to_thread(_blamed, source, lambda: _page(page, source, snapshot.frame, view))
            snapshot.cost += (time.monotonic() - start) / 10  # the operator runs on meanwhile
            _keep(self._shown, page, (source, rows if source.table and source.table.detail else pl.DataFrame()))
            _keep(snapshot.pages, view, (page, text))
        return snapshot.pages[view][1]

    async def whole(self, source: Source, view: View) -> pl.DataFrame:
        """Every row as it stands now."""
        await asyncio.shield(self._refresh(source))
        return await asyncio.to_thread(_blamed, source, lambda: view.arrange(self._snapshots[source].frame))

    async def detail(self, page: str, index: int) -> pl.DataFrame | None:
        source, rows = self._shown.get(page, (None, pl.DataFrame()))
        if not (source and source.table and (name := source.table.detail)) or index >= rows.height:
            return None
        actor, row = self._run.actors[source.operator], rows.row(index, named=True)
        found = await self._bridge.run(
            lambda: actor.turns.ask(_blamed, source, lambda: actor.operator.detail(name, row))
        )
        return found if isinstance(found, pl.DataFrame) else pl.DataFrame()

    async def _snapshot(self, source: Source) -> _Snapshot:
        """While an operator is in a long call, viewers get its last table."""
        snapshot = self._snapshots.get(source)
        if snapshot is None:
            await asyncio.shield(self._refresh(source))
        elif self._is_stale(source, snapshot):
            done, _ = await asyncio.wait([self._refresh(source)], timeout=_SECONDS_OF_PATIENCE)
            for refresh in done:
                refresh.result()
        return self._snapshots[source]

    def _is_stale(self, source: Source, snapshot: _Snapshot) -> bool:
        life = min(_LONGEST_LIFE, max(SHORTEST_LIFE, snapshot.cost * _LIFE_FOR_A_SECOND_OF_WORK))
        is_affordable = time.monotonic() - snapshot.taken > life or self._run.state not in ("running", "finishing")
        return is_affordable and snapshot.turns != self._turns(source)

    def _turns(self, source: Source) -> int:
        """This changes whenever the operator may have: a round's commit and a run's end are not turns of its own."""
        actor = self._run.actors[source.operator]
        return hash((actor.turns.count, actor.position.phase, self._run.is_restored, self._run.outcome))

    def _refresh(self, source: Source) -> asyncio.Task[None]:
        async def refresh() -> None:
            self._snapshots[source] = await self._bridge.run(lambda: self._take(source))

        if source not in self._refreshes or self._refreshes[source].done():
            self._refreshes[source] = asyncio.create_task(refresh())
            # Its viewers may all have left by the time that it fails.
            self._refreshes[source].add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._refreshes[source]

    async def _take(self, source: Source) -> _Snapshot:
        """Runs under trio."""
        actor = self._run.actors[source.operator]

        def take() -> _Snapshot:
            start = time.monotonic()
            frame = actor.operator.table(source.name).lazy().collect()
            return _Snapshot(frame, self._turns(source), time.monotonic() - start)

        if source.table and self._run.is_restored:
            return await actor.turns.ask(_blamed, source, take)
        batches = [] if source.table else actor.outlet.recent(source.name)
        return _Snapshot(_blamed(source, lambda: _newest_first(batches)), self._turns(source), 0.0)


def _newest_first(batches: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(batches, how="diagonal_relaxed").tail(RECENT_ROWS).reverse() if batches else pl.DataFrame()


def _page(page: str, source: Source, frame: pl.DataFrame, view: View) -> tuple[pl.DataFrame, str]:
    arranged = view.arrange(frame)
    offset = min(view.offset, max(0, arranged.height - 1) // max(1, view.limit) * view.limit)
    rows = arranged.slice(offset, view.limit)
    points = chart_rows(frame, *source.table.chart) if source.table and source.table.chart else None
    sizes = {"page": page, "total": frame.height, "matching": arranged.height, "offset": offset}
    chart = None if points is None else cells.for_page(points)
    return rows, json.dumps({**sizes, **cells.for_page(rows), "chart": chart})


def _blamed(source: Source, function: Callable[[], T]) -> T:
    try:
        return function()
    except (Exception, pl.exceptions.PanicException) as error:
        raise TableFailed(f'"{source.operator}" cannot give "{source.name}": {explain(error)}') from None


def _keep(kept: dict[Any, T], key: object, value: T) -> None:
    kept[key] = value
    if len(kept) > _PAGES_KEPT:
        del kept[next(iter(kept))]
