"""An asyncio loop in a thread of its own, for libraries that need one."""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

import trio

T = TypeVar("T")


class AsyncioThread:
    """Its methods take a function, not an awaitable, so that even the awaitable is made on the loop's thread."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop

    def start(self, function: Callable[[], Awaitable[T]]) -> Future[T]:
        async def call() -> T:
            return await function()

        return asyncio.run_coroutine_threadsafe(call(), self._loop)

    async def call(self, function: Callable[[], Awaitable[T]]) -> T:
        """Wait under trio for the result. Cancellation is passed on."""
        done, token = trio.Event(), trio.lowlevel.current_trio_token()

        def wake(_: object) -> None:
            with suppress(trio.RunFinishedError):
                token.run_sync_soon(done.set)

        future = self.start(function)
        future.add_done_callback(wake)
        try:
            await done.wait()
        finally:
            future.cancel()
        return future.result()


@asynccontextmanager
async def open_asyncio_thread() -> AsyncIterator[AsyncioThread]:
    loop, closing = asyncio.new_event_loop(), asyncio.Event()

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(closing.wait())

    threading.Thread(target=run, name="asyncio", daemon=True).start()
    try:
        yield AsyncioThread(loop)
    finally:
        loop.call_soon_threadsafe(closing.set)
