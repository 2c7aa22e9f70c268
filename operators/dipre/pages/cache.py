"""What the workers have worked out, kept from pass to pass and from round to round. It may be dropped at any time."""

import json
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import flow
from crawler import parsing


def key_of(*parts: object) -> str:
    """It covers the code too, so no result outlives an upgrade."""
    return sha256(_code() + repr(parts).encode(errors="replace")).hexdigest()[:24]


@cache
def _code() -> bytes:
    folders = Path(__file__).parents[1], Path(parsing.__file__).parent
    return sha256(b"".join(path.read_bytes() for folder in folders for path in sorted(folder.rglob("*.py")))).digest()


class Cache:
    """A *job* has one result. A *scan* has one for some of the pages, and knows up to which version it has looked."""

    def __init__(self, state: flow.State) -> None:
        self._state = state
        state.sql("CREATE TABLE IF NOT EXISTS @jobs (key TEXT PRIMARY KEY, result TEXT)")
        state.sql("CREATE TABLE IF NOT EXISTS @scans (key TEXT PRIMARY KEY, through INTEGER)")
        state.sql("CREATE TABLE IF NOT EXISTS @scanned (key TEXT, version INTEGER, result, PRIMARY KEY (key, version))")

    def jobs(self, keys: Collection[str]) -> dict[str, Any]:
        return dict(self._state.select("key, json(result)", "FROM @jobs WHERE key IN @each", [list(keys)]))

    def scanned_through(self, keys: Collection[str]) -> dict[str, int]:
        rows = self._state.select("key, through", "FROM @scans WHERE key IN @each", [list(keys)])
        return dict.fromkeys(keys, 0) | dict(rows)

    def scanned(self, key: str) -> list[tuple[int, Any]]:
        """Each result with its page's version, which may be gone."""
        return self._state.select("version, json(result)", "FROM @scanned WHERE key = ?", [key])

    def put_jobs(self, results: Mapping[str, object]) -> None:
        rows = [(key, json.dumps(result)) for key, result in results.items()]
        self._state.sql_bulk("INSERT OR REPLACE INTO @jobs SELECT * FROM given", rows)

    def put_scanned(self, keys: Iterable[str], through: int, results: Iterable[tuple[str, int, object]]) -> None:
        rows = [(key, version, json.dumps(result)) for key, version, result in results]
        self._state.sql_bulk("INSERT OR REPLACE INTO @scanned SELECT * FROM given", rows)
        self._state.sql_bulk("INSERT OR REPLACE INTO @scans SELECT * FROM given", [(key, through) for key in keys])

    def forget_versions(self, key: str, versions: Collection[int]) -> None:
        self._state.sql("DELETE FROM @scanned WHERE key = ? AND version IN @each", [key, list(versions)])

    def keep_only(self, keys: Collection[str]) -> None:
        for table in ("@jobs", "@scans", "@scanned"):
            self._state.sql(f"DELETE FROM {table} WHERE key NOT IN @each", [list(keys)])
