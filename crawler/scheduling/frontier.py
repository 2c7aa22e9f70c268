"""Every URL that the crawl knows, on disk. A URL in flight is still queued here, so a kill loses none."""

import json
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from enum import IntEnum
from operator import attrgetter

import flow
from crawler.fetching.lease import Role
from crawler.sql import EACH, many, select, unpacked
from crawler.web.urls import host_of


class Standing(IntEnum):
    """Where a URL is in the sweep that last reached it. The numbers are stored."""

    QUEUED = 0
    PARKED = 1
    """An earlier sweep had no room for it. It waits for all others, so that a capped snapshot stays the same."""
    DONE = 2
    FAILED = 3
    GONE = 4


@dataclass(slots=True)
class Entry:
    id: int
    url: str
    sweep: int
    standing: int
    role: int
    depth: int
    priority: float
    hops: int
    """How many redirects or sitemap indexes led to it."""
    tries: int
    checked: int | None
    """The sweep in which it was last fetched; 0 if that failed, and None if it was never tried."""
    emitted: int
    """The stamp of the round that last emitted it."""
    fetched_at: float | None


@dataclass(frozen=True, slots=True)
class Way:
    """How some URLs were come upon."""

    role: Role
    depth: int
    priority: float = 0.0
    hops: int = 0


_NAMES = [field.name for field in fields(Entry)]
_ENTRY = ", ".join(f"u.{name}" for name in _NAMES)
_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS @urls (
        id INTEGER PRIMARY KEY AUTOINCREMENT, url TEXT UNIQUE, host TEXT, sweep INTEGER, standing INTEGER DEFAULT 0,
        role INTEGER, depth INTEGER, priority REAL, hops INTEGER, tries INTEGER DEFAULT 0, checked INTEGER,
        emitted INTEGER DEFAULT 0, fetched_at REAL)""",
    "CREATE INDEX IF NOT EXISTS @queue ON @urls (sweep, host, priority DESC, depth) WHERE standing = 0",
    "CREATE INDEX IF NOT EXISTS @parked ON @urls (sweep) WHERE standing = 1",
)
_SLICE = 20_000


class Frontier:
    def __init__(self, state: flow.State) -> None:
        self._state = state
        for statement in _SCHEMA:
            state.sql(statement)

    def find(self, urls: Iterable[str]) -> dict[str, Entry]:
        return {entry.url: entry for entry in self._entries(f"FROM @urls u WHERE url IN {EACH}", many(urls))}

    def add(self, urls: list[str], way: Way, sweep: int) -> None:
        """Queue URLs that are not known yet."""
        self._state.sql(
            """INSERT INTO @urls (url, host, sweep, role, depth, priority, hops)
               SELECT key, value, ?, ?, ?, ?, ? FROM json_each(?)""",
            (sweep, int(way.role), way.depth, way.priority, way.hops, json.dumps({url: host_of(url) for url in urls})),
        )

    def update(self, entries: Collection[Entry], *names: str) -> None:
        """Write these fields of the entries."""
        if entries:
            settings = ", ".join(f"{name} = new.c{index}" for index, name in enumerate(names, 1))
            rows = many(map(attrgetter("id", *names), entries))
            query = f"UPDATE @urls SET {settings} FROM ({unpacked(len(names) + 1)}) AS new WHERE id = new.c0"
            self._state.sql(query, (rows,))

    def next_of(self, host: str, sweep: int, count: int, besides: Iterable[int]) -> list[Entry]:
        """A host's next URLs: by priority, then nearest to a seed, then first found."""
        return self._entries(
            f"""FROM @urls u INDEXED BY @queue WHERE standing = 0 AND sweep = ? AND host = ? AND id NOT IN {EACH}
                ORDER BY priority DESC, depth, id LIMIT ?""",
            *(sweep, host, many(besides), count),
        )

    def unpark(self, sweep: int) -> Counter[str]:
        """Queue some of the parked URLs, and count them by host."""
        rows = select(self._state, "id, host", "FROM @urls WHERE standing = 1 AND sweep = ? LIMIT ?", (sweep, _SLICE))
        self._state.sql(f"UPDATE @urls SET standing = 0 WHERE id IN {EACH}", (many(id for id, _ in rows),))
        return Counter(host for _, host in rows)

    def stored_after(self, cursor: int, count: int, condition: str = "1", *parameters: object) -> list[Entry]:
        """The next URLs, by id, that have a stored answer and meet a condition."""
        return self._entries(
            f"""FROM @versions v CROSS JOIN @urls u USING (id) WHERE v.id > ? AND {condition}
                GROUP BY v.id ORDER BY v.id LIMIT ?""",
            *(cursor, *parameters, count),
        )

    def prune(self, cursor: int, sweep: int) -> int | None:
        """Forget some URLs that the sweep did not reach. Returns the next cursor, or None at the end."""
        [(last,)] = self._state.sql(
            "SELECT max(id) FROM (SELECT id FROM @urls WHERE id > ? ORDER BY id LIMIT ?)", (cursor, _SLICE)
        )
        self._state.sql(
            """DELETE FROM @urls AS u WHERE id > ? AND id <= ? AND sweep < ?
               AND NOT EXISTS (SELECT 1 FROM @versions v WHERE v.id = u.id)""",
            (cursor, last, sweep),
        )
        return None if last is None else int(last)

    def _entries(self, rest: str, *parameters: object) -> list[Entry]:
        return [Entry(*row) for row in select(self._state, _ENTRY, rest, parameters)]
