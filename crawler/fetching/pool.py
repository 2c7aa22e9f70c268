"""Keeping connections open between requests."""

import asyncio
import time
from collections.abc import Hashable

from crawler.fetching.connection import Connection

_IDLE_SECONDS = 15


class Pool:
    """Open connections that wait for their host's next request."""

    def __init__(self) -> None:
        self._idle: dict[Hashable, list[tuple[Connection, float]]] = {}
        self._sweep: asyncio.TimerHandle | None = None

    def take(self, key: Hashable) -> Connection | None:
        waiting = self._idle.get(key)
        while waiting:
            if (connection := waiting.pop()[0]).is_idle:
                return connection
        return None

    def give_back(self, key: Hashable, connection: Connection) -> None:
        if connection.is_idle:
            self._idle.setdefault(key, []).append((connection, time.monotonic()))
            self._sweep = self._sweep or asyncio.get_running_loop().call_later(_IDLE_SECONDS / 3, self._close_unused)
        else:
            connection.close()

    def close(self, key: Hashable) -> None:
        for connection, _ in self._idle.pop(key, ()):
            connection.close()

    def close_older_than(self, seconds: float) -> None:
        oldest = time.monotonic() - seconds
        for key, waiting in list(self._idle.items()):
            while waiting and waiting[0][1] <= oldest:
                waiting.pop(0)[0].close()
            if not waiting:
                del self._idle[key]

    def _close_unused(self) -> None:
        self.close_older_than(_IDLE_SECONDS)
        loop = asyncio.get_running_loop()
        self._sweep = loop.call_later(_IDLE_SECONDS / 3, self._close_unused) if self._idle else None
