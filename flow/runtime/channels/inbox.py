"""Where batches wait for an operator."""

from collections import Counter, deque
from dataclasses import dataclass

import polars as pl

from flow.state.spool import concatenate, decode, encode, slices
from flow.state.state import State

BATCH_BYTES = 4_000_000
"""Larger batches are cut to about this size, and smaller ones that are waiting together are joined up to it."""


@dataclass(frozen=True)
class _Waiting:
    port: str
    batch: pl.DataFrame
    bytes: int


class Inbox:
    """One queue of port-tagged batches, bounded in bytes.

    It always accepts, and a sender waits for room before its next call. No batch is thus ever between two places, and
    a checkpoint can save an inbox as it stands rather than wait for a slow operator to drain it.
    """

    def __init__(self, capacity: int, state: State) -> None:
        self.capacity = capacity
        self.bytes = 0
        self._state = state
        self._queue: deque[_Waiting] = deque()
        self._by_port: Counter[str] = Counter()
        self._saved = state.get("inbox", [])
        for index, port in enumerate(self._saved):
            self.put(port, decode(state.get(f"inbox:{index}")))
        self._changed = False

    def __bool__(self) -> bool:
        return bool(self._queue)

    @property
    def has_room(self) -> bool:
        return self.bytes < self.capacity

    def holds(self, port: str) -> bool:
        return self._by_port[port] > 0

    def put(self, port: str, batch: pl.DataFrame) -> None:
        for piece in slices(batch, BATCH_BYTES):
            self._queue.append(self._enter(port, piece))

    def pop(self, max_rows: int | None = None) -> tuple[str, list[pl.DataFrame]]:
        """The oldest batches of one port, which the caller joins off the trio thread."""
        port, taken, size = self._queue[0].port, [], 0
        while self._queue and self._queue[0].port == port and size < min(BATCH_BYTES, self.capacity):
            waiting = self._queue.popleft()
            self.bytes -= waiting.bytes
            self._by_port[port] -= 1
            size += waiting.bytes
            taken.append(waiting.batch)
        self._changed = True
        if max_rows is not None and sum(batch.height for batch in taken) > max_rows:
            whole = concatenate(taken)
            self._queue.appendleft(self._enter(port, whole.slice(max_rows)))
            taken = [whole.head(max_rows)]
        return port, taken

    def clear(self) -> None:
        while self._queue:
            self.pop()

    def save(self) -> None:
        if not self._changed or not (self._queue or self._saved):
            return
        runs: list[tuple[str, list[pl.DataFrame]]] = []
        for waiting in self._queue:
            if not runs or runs[-1][0] != waiting.port:
                runs.append((waiting.port, []))
            runs[-1][1].append(waiting.batch)
        for index in range(max(len(runs), len(self._saved))):
            self._state.put(f"inbox:{index}", bytes(encode(concatenate(runs[index][1]))) if index < len(runs) else b"")
        self._saved = [port for port, _ in runs]
        self._state.put("inbox", self._saved)
        self._changed = False

    def _enter(self, port: str, batch: pl.DataFrame) -> _Waiting:
        waiting = _Waiting(port, batch, max(int(batch.estimated_size()), batch.height))
        self.bytes += waiting.bytes
        self._by_port[port] += 1
        self._changed = True
        return waiting


class LoopQueue:
    """The end of a feedback edge. It spills to disk and never pushes back, so a loop cannot deadlock."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._spool = state.spool("loop")
        self._cursor: int = state.get("loop", 0)

    def __len__(self) -> int:
        return len(self._spool) - self._cursor

    def put(self, batch: pl.DataFrame) -> None:
        self._spool.append(batch)

    def pop(self) -> pl.DataFrame:
        batch = self._spool.batch_at(self._cursor)
        self._cursor += batch.height
        if not self:
            self.clear()
        return batch

    def clear(self) -> None:
        self._spool.clear()
        self._cursor = 0

    def save(self) -> None:
        self._state.put("loop", self._cursor)
