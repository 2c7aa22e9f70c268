"""Functions for workers to run. Nothing heavy is imported here, so that workers start quickly."""

import asyncio
import os
import re
from pathlib import Path


def square(n):
    return n * n


def die_once(marker):
    if not Path(marker).exists():
        Path(marker).touch()
        os.kill(os.getpid(), 9)
    return "survived"


async def hang():
    """Holds the event loop and the interpreter's lock, as a stuck parser would."""
    re.match(r"(a+)+$", "a" * 60 + "b")


_arrived = []


async def meet(count):
    """Returns only if that many calls are under way at once."""
    _arrived.append(None)
    while len(_arrived) < count:
        await asyncio.sleep(0.01)
    return os.getpid()
