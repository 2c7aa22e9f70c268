"""The one clock by which a crawl is paced. Tests replace these two functions to run on virtual time."""

import asyncio
import time

_EPOCH = time.time() - time.monotonic()


def now() -> float:
    """Seconds since the epoch, on a clock that is not set back or forward while the process runs."""
    return _EPOCH + time.monotonic()


async def sleep(seconds: float) -> None:
    """In a worker."""
    await asyncio.sleep(seconds)
