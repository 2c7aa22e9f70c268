"""The stored pages and their index, in SQLite. A page that comes again unchanged is only given a new number."""

import json
from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import accumulate
from typing import Any, NamedTuple

import polars as pl
import zstandard

import flow

_BLOCK = 512
_LAST_CHARACTER = "\U0010ffff"


class Page(NamedTuple):
    number: int
    """Pages are numbered as they arrive, and no number is used twice."""
    url: str


class Store:
    def __init__(self, state: flow.State) -> None:
        self._state = state
        self._sql = state.sql
        self._sql("CREATE TABLE IF NOT EXISTS @pages (id INTEGER PRIMARY KEY, url TEXT UNIQUE, number UNIQUE, digest)")
        self._sql("CREATE TABLE IF NOT EXISTS @sources (id INTEGER PRIMARY KEY, data BLOB)")
        self._sql("CREATE TABLE IF NOT EXISTS @words (id INTEGER PRIMARY KEY, data BLOB)")
        self.last: int = state.get("last page", 0)
        """The newest page's number."""

    def add(self, pages: pl.DataFrame) -> None:
        """Store rows of `url` and `html`. A page replaces the one that had its URL."""
        pages = pages.unique("url", keep="last", maintain_order=True)
        sources = pages["html"].cast(pl.Binary).to_list()
        rows = [
            (url, self.last + number, sha256(source).hexdigest()[:24])
            for number, (url, source) in enumerate(zip(pages["url"], sources, strict=True), 1)
        ]
        same = self._list(
            "SELECT key AS item FROM json_each(?) JOIN @pages ON url = value->>0 AND digest = value->>2",
            json.dumps(rows),
        )
        self._sql(
            "INSERT INTO @pages (url, number, digest) SELECT value->>0, value->>1, value->>2 FROM json_each(?) "
            "WHERE true ON CONFLICT (url) DO UPDATE SET number = excluded.number, digest = excluded.digest",
            [json.dumps(rows)],
        )
        if fresh := sorted(set(range(len(rows))) - set(same)):
            from operators.dipre.index import index_pages

            numbers, compress = [rows[row][1] for row in fresh], zstandard.ZstdCompressor(level=-1).compress
            self._put("@sources", numbers, [compress(sources[row]) for row in fresh])
            self._put("@words", numbers, index_pages(pages["html"].gather(fresh)))
        self.last += len(rows)
        self._state.put("last page", self.last)

    def drop_through(self, number: int) -> None:
        """Forget the pages that have not come again since this one."""
        for table in ("@sources", "@words"):
            self._sql(f"DELETE FROM {table} WHERE id IN (SELECT id FROM @pages WHERE number <= ?)", [number])
        self._sql("DELETE FROM @pages WHERE number <= ?", [number])

    def count(self, after: int) -> int:
        return int(self._sql("SELECT count(*) FROM @pages WHERE number > ?", [after])[0][0])

    def pages(self, after: int, through: int, url_prefix: str = "") -> Iterator[list[Page]]:
        """In blocks, by number."""
        while rows := self._list(
            "SELECT json_array(number, url) AS item FROM @pages WHERE number > ? AND number <= ? "
            f"AND +url >= ? AND +url < ? ORDER BY number LIMIT {_BLOCK}",
            after, through, url_prefix, url_prefix + _LAST_CHARACTER,
        ):  # fmt: skip
            block = sorted(Page(*row) for row in rows)
            yield block
            after = block[-1].number

    def sources(self, urls: Sequence[str]) -> list[bytes]:
        """Compressed."""
        return self._get("@sources", urls)

    def words(self, urls: Sequence[str]) -> list[bytes]:
        return self._get("@words", urls)

    def _list(self, query: str, *parameters: object) -> list[Any]:
        return list(json.loads(self._sql(f"SELECT json_group_array(json(item)) FROM ({query})", parameters)[0][0]))

    def _put(self, table: str, numbers: list[int], blobs: list[bytes]) -> None:
        """One statement for them all: each row that passed on its own would wait for Python's lock."""
        places = list(zip(numbers, accumulate(map(len, blobs), initial=1), map(len, blobs), strict=False))
        self._sql(
            f"INSERT OR REPLACE INTO {table} SELECT @pages.id, substr(?, value->>1, value->>2) "
            "FROM json_each(?) JOIN @pages ON number = value->>0",
            [b"".join(blobs), json.dumps(places)],
        )

    def _get(self, table: str, urls: Sequence[str]) -> list[bytes]:
        query = f"SELECT url, data FROM @pages JOIN {table} USING (id) WHERE url IN (SELECT value FROM json_each(?))"
        blobs = dict(self._sql(query, [json.dumps(list(urls))]))
        return [blobs[url] or b"" for url in urls]
