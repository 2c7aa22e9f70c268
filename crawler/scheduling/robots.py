"""The robots.txt of each origin that this sweep has asked."""

import flow
from crawler import clock
from crawler.web.urls import origin_of

LIFETIME = 86_400.0

_BYTES_IN_MEMORY = 32_000_000


class RobotsFiles:
    def __init__(self, state: flow.State) -> None:
        self._state = state
        self._recent: dict[str, tuple[float, bytes]] = {}
        self._bytes = 0
        state.sql("CREATE TABLE IF NOT EXISTS @robots (origin TEXT PRIMARY KEY, fetched_at REAL, body BLOB)")
        self._is_all_in_memory = not state.sql("SELECT 1 FROM @robots LIMIT 1")

    def get(self, url: str) -> bytes | None:
        """The file that applies to a URL, or None if it is yet to be fetched."""
        origin = origin_of(url)
        if origin not in self._recent and not self._is_all_in_memory:
            for fetched_at, body in self._state.sql("SELECT fetched_at, body FROM @robots WHERE origin = ?", (origin,)):
                self._remember(origin, fetched_at, body)
        fetched_at, body = self._recent.get(origin, (0.0, None))
        return body if abs(clock.now() - fetched_at) < LIFETIME else None

    def put(self, url: str, body: bytes) -> None:
        self._state.sql("INSERT OR REPLACE INTO @robots VALUES (?, ?, ?)", (origin_of(url), clock.now(), body))
        self._remember(origin_of(url), clock.now(), body)

    def clear(self) -> None:
        self._state.sql("DELETE FROM @robots")
        self._recent, self._bytes, self._is_all_in_memory = {}, 0, True

    def _remember(self, origin: str, fetched_at: float, body: bytes) -> None:
        if self._bytes > _BYTES_IN_MEMORY:
            self._recent, self._bytes, self._is_all_in_memory = {}, 0, False
        self._recent[origin] = fetched_at, body
        self._bytes += len(body) + 250
