"""The small interface behind which local processes and a cluster look the same. Workers hold no state that matters."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar
from zlib import crc32

import trio

from flow.errors import WorkerLost

Key = TypeVar("Key")
_ATTEMPTS = 3

PATIENCE = 30.0
"""A worker whose event loop gives no sign of life for this long is hung."""


@dataclass(frozen=True)
class WorkerStatus:
    name: str
    pid: int | None
    """Known for a worker on this machine."""
    in_flight: int
    done: int


class Workers(Protocol):
    @property
    def count(self) -> int: ...

    async def serve(self, task_status: trio.TaskStatus[None]) -> None:
        """Reports that it has started once calls can be made, and runs until cancelled. No worker outlives it."""

    async def run(
        self, function: Callable[..., Any], args: Sequence[object], affinity: str | None, timeout: float | None
    ) -> Any:
        """As `Live.run`."""

    def status(self) -> list[WorkerStatus]: ...


def choose(loads: Mapping[Key, int], affinity: str | None) -> Key:
    """The worker that an affinity hashes to, which reuses its connections, unless that one is clearly overloaded."""
    idlest = min(loads, key=loads.__getitem__)
    if affinity is None:
        return idlest
    preferred = list(loads)[crc32(affinity.encode()) % len(loads)]
    return preferred if loads[preferred] <= 1.25 * loads[idlest] + 1 else idlest


def map_from_thread(workers: Workers, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    return trio.from_thread.run(_map, workers, function, list(items))


async def _map(workers: Workers, function: Callable[[Any], Any], items: list[Any]) -> list[Any]:
    results: list[Any] = [None] * len(items)
    pending = iter(enumerate(items))

    async def drain() -> None:
        for index, item in pending:
            for attempt in range(1, _ATTEMPTS + 1):
                try:
                    results[index] = await workers.run(function, (item,), None, None)
                    break
                except WorkerLost:
                    if attempt == _ATTEMPTS:
                        raise

    try:
        async with trio.open_nursery() as nursery:
            for _ in range(min(len(items), 2 * workers.count)):
                nursery.start_soon(drain)
    except* Exception as failures:
        raise failures.exceptions[0] from None
    return results
