"""Call a function on many items in the workers, from an operator's thread."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from itertools import chain
from typing import Any

import trio

from flow.errors import WorkerLost
from flow.runtime.workers.interface import Workers
from flow.runtime.workers.share import call_on_each

_ATTEMPTS = 3


def map_from_thread(workers: Workers, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """As `Operator.map`."""

    async def call(item: Any) -> Any:
        for _ in range(_ATTEMPTS - 1):
            try:
                return await workers.run(function, (item,), None, None)
            except WorkerLost:
                continue
        return await workers.run(function, (item,), None, None)

    return trio.from_thread.run(_gather, call, list(items), 2 * workers.count)


def map_each_from_thread(
    workers: Workers, function: Callable[[Any], Any], items: Sequence[Any], timeout: float | None
) -> list[Any]:
    """As `Operator.map_each`."""
    return trio.from_thread.run(_map_each, workers, function, items, timeout) if items else []


async def _map_each(
    workers: Workers, function: Callable[[Any], Any], items: Sequence[Any], timeout: float | None
) -> list[Any]:
    async def attempt(share: Sequence[Any]) -> list[Any] | WorkerLost:
        try:
            results: list[Any] = await workers.run(call_on_each, (function, share), None, timeout)
        except WorkerLost as lost:
            return lost
        return results

    async def isolate(share: Sequence[Any]) -> list[Any]:
        """Halve a lost share, one call at a time, so that no item is blamed for another's fault."""
        if half := len(share) // 2:
            return await mend(share[:half], await attempt(share[:half])) + await mend(
                share[half:], await attempt(share[half:])
            )
        result = await attempt(share)
        return [result] if isinstance(result, WorkerLost) else result

    async def mend(share: Sequence[Any], result: list[Any] | WorkerLost) -> list[Any]:
        return await isolate(share) if isinstance(result, WorkerLost) else result

    # While a worker deals with one share, its next is on the way.
    at_once = 2 * max(1, workers.count)
    size = -(-len(items) // (2 * at_once))
    shares = [items[start : start + size] for start in range(0, len(items), size)]
    results = await _gather(attempt, shares, at_once)
    return list(chain.from_iterable([await mend(*pair) for pair in zip(shares, results, strict=True)]))


async def _gather(call: Callable[[Any], Awaitable[Any]], items: Sequence[Any], at_once: int) -> list[Any]:
    results: list[Any] = [None] * len(items)
    pending = iter(enumerate(items))

    async def drain() -> None:
        for index, item in pending:
            results[index] = await call(item)

    try:
        async with trio.open_nursery() as nursery:
            for _ in range(min(len(items), max(1, at_once))):
                nursery.start_soon(drain)
    except* Exception as failures:
        raise failures.exceptions[0] from None
    return results
