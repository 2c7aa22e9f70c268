"""The program that a local worker runs: an asyncio loop that makes the calls its driver sends.

Pickle is only the transport between two processes of one user. Nothing pickled is ever stored.
"""

import asyncio
import ctypes
import inspect
import json
import os
import pickle
import signal
import socket
import struct
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

HEADER = struct.Struct("<QQ")
"""A call's number and the size of what follows. Number 0 is a heartbeat, and an empty request cancels its call."""

_PR_SET_PDEATHSIG = 1


def frame(number: int, payload: bytes) -> bytes:
    return HEADER.pack(number, len(payload)) + payload


async def _serve(connection: socket.socket) -> None:
    reader, writer = await asyncio.open_unix_connection(sock=connection, limit=4_000_000)
    computer = ThreadPoolExecutor(1)
    tasks: dict[int, asyncio.Task[None]] = {}

    async def beat() -> None:
        while True:
            writer.write(frame(0, b""))
            await asyncio.sleep(1)

    async def answer(number: int, request: bytes) -> None:
        try:
            function, args = pickle.loads(request)
            if inspect.iscoroutinefunction(function):
                value = await function(*args)
            else:
                value = await asyncio.get_running_loop().run_in_executor(computer, function, *args)
            reply = pickle.dumps((value, None), pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            error.add_note(f"In a worker:\n{traceback.format_exc()}")
            reply = _pickled_failure(error)
        finally:
            tasks.pop(number, None)
        writer.write(frame(number, reply))

    tasks[0] = asyncio.create_task(beat())
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            number, size = HEADER.unpack(await reader.readexactly(HEADER.size))
            if size:
                tasks[number] = asyncio.create_task(answer(number, await reader.readexactly(size)))
            elif task := tasks.pop(number, None):
                task.cancel()
    os._exit(0)  # the driver is gone, and a thread that is computing would hold up an orderly exit


def _pickled_failure(error: Exception) -> bytes:
    try:
        return pickle.dumps((None, error))
    except Exception:
        return pickle.dumps((None, RuntimeError(repr(error))))


def _main(descriptor: str, driver: str, path: str) -> None:
    if sys.platform == "linux":
        # A worker stuck in a parser would never notice that its socket has closed.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() == int(driver):
        sys.path[:] = json.loads(path)
        sys.stdout = sys.stderr
        asyncio.run(_serve(socket.socket(fileno=int(descriptor))))


if __name__ == "__main__":
    _main(*sys.argv[1:])
