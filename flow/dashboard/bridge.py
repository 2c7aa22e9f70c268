"""How the server's asyncio thread reaches the flow, which belongs to trio."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import TypeVar, TypeVarTuple

import trio

T = TypeVar("T")
Args = TypeVarTuple("Args")


class Bridge:
    """Made on the trio thread. No thread waits on a call, so any number may queue for a slow operator."""

    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self._token = trio.lowlevel.current_trio_token()
        self._calls: set[trio.CancelScope] = set()
        self._is_closed = False

    async def call(self, function: Callable[[*Args], T], *args: *Args) -> T:
        async def call() -> T:
            return function(*args)

        return await self.run(call)

    async def run(self, function: Callable[[], Awaitable[T]]) -> T:
        """If the bridge closes first, the caller is cancelled with the server."""
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()

        async def settle() -> None:
            with trio.CancelScope(shield=not self._is_closed) as scope:
                self._calls.add(scope)
                try:
                    future.set_result(await function())
                except Exception as error:
                    future.set_exception(error)
                finally:
                    self._calls.remove(scope)

        def start() -> None:
            try:
                self._nursery.start_soon(settle)
            except RuntimeError as closed:
                future.set_exception(closed)

        self._token.run_sync_soon(start)
        return await asyncio.wrap_future(future)

    def close(self) -> None:
        """Until this, calls go on though the nursery is cancelled, so that viewers can fetch a run's last tables."""
        self._is_closed = True
        for scope in self._calls:
            scope.cancel()
