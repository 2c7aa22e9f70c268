"""A polite crawl of many slow hosts, as the servers see it: alone, and with a tenth of them hostile.

python -m benchmarks.hosts [--hosts 1000] [--seconds 40]
"""

import argparse
import asyncio
import json
import resource
import socket
import statistics
import struct
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from benchmarks.measure import FLOW, Measurement, measure, megabytes, print_table

HOSTS, SECONDS = 1000, 40
LATENCY = 0.1
DELAY = 1.0
"""The crawl's default."""
WARM_UP = 8.0

Handler = Callable[[str, str, asyncio.StreamWriter], Awaitable[None]]
"""Answers a request, given its host and its path."""

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
NOT_FOUND = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"


def page(text: str, links: Iterator[object]) -> bytes:
    body = (f"<p>{text}</p>" + "".join(f'<a href="{link}">more</a>' for link in links)).encode()
    return b"%bContent-Length: %d\r\n\r\n%b" % (HEAD, len(body), body)


@contextmanager
def serve(count: int, handler: Handler) -> Iterator[list[str]]:
    """Listen on as many loopback addresses, in a thread. Gives each host with its port."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 20_000), hard))
    sockets = [socket.create_server((f"127.2.{n // 250}.{n % 250 + 1}", 0)) for n in range(count)]
    hosts = ["{}:{}".format(*listener.getsockname()) for listener in sockets]
    ended = threading.Event()

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        host = "{}:{}".format(*writer.get_extra_info("sockname"))
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while True:
                await handler(host, (await reader.readuntil(b"\r\n\r\n")).split()[1].decode(), writer)
        writer.close()

    async def listen() -> None:
        servers = [await asyncio.start_server(converse, sock=listener) for listener in sockets]
        await asyncio.to_thread(ended.wait)
        for server in servers:
            server.close()

    thread = threading.Thread(target=asyncio.run, args=(listen(),))
    thread.start()
    try:
        yield hosts
    finally:
        ended.set()
        thread.join()


async def _hang(writer: asyncio.StreamWriter) -> None:
    await asyncio.Event().wait()


async def _reset(writer: asyncio.StreamWriter) -> None:
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    writer.transport.abort()


async def _trickle(writer: asyncio.StreamWriter, chunk: bytes = b"x", pause: float = 1.0) -> None:
    writer.write(HEAD + b"\r\n")
    while True:
        writer.write(chunk)
        await writer.drain()
        await asyncio.sleep(pause)


async def _pour(writer: asyncio.StreamWriter) -> None:
    await _trickle(writer, b"<p>endless" * 20_000, 0.05)


class Web:
    """Every host has pages without end. A hostile one gives its first page, and then turns."""

    def __init__(self) -> None:
        self.hostile: dict[str, Callable[[asyncio.StreamWriter], Awaitable[None]]] = {}
        self.log: defaultdict[str, list[float]] = defaultdict(list)
        self.sent: dict[str, float] = {}

    async def answer(self, host: str, path: str, writer: asyncio.StreamWriter) -> None:
        self.log[host].append(time.monotonic())
        await asyncio.sleep(LATENCY)
        if path == "/robots.txt":
            writer.write(NOT_FOUND)
        elif path != "/" and host in self.hostile:
            await self.hostile[host](writer)
        else:
            first = int(path[1:] or 0) + 1
            writer.write(page("Some words on a page. " * 200, iter(range(first, first + 20))))
            self.sent[f"http://{host}{path}"] = time.monotonic()


@dataclass(frozen=True)
class Outcome:
    rate: float
    """Requests a second to each honest host, once the crawl is under way."""
    least_gap: float
    lag: float
    """The 99th percentile of the time from a page's leaving the server to its row's being in the file."""
    cost: Measurement


def crawl(count: int, seconds: float, hostile: bool) -> Outcome:
    web = Web()
    with serve(count, web.answer) as hosts, tempfile.TemporaryDirectory() as name:
        if hostile:
            web.hostile = {host: (_hang, _reset, _trickle, _pour)[n % 4] for n, host in enumerate(hosts[::10])}
        folder = Path(name)
        (folder / "hosts.txt").write_text("\n".join(hosts))
        (folder / "hosts.toml").write_text(
            f'operators.web = {{type = "crawl", seeds = "hosts.txt", max_time = "{seconds}s"}}\n'
            'operators.save = {type = "write", input = "web", columns = ["url", "title", "text"], path = "pages.jsonl"}'
        )
        with _watching(folder / "pages.jsonl") as written:
            cost = measure([*FLOW, "run", "hosts.toml"], folder)
    start = min(times[0] for times in web.log.values())
    honest = [times for host, times in web.log.items() if host not in web.hostile]
    steady = sum(start + WARM_UP <= at < start + seconds - 1 for times in honest for at in times)
    lags = [at - web.sent[url] for url, at in written.items() if web.sent[url] > start + WARM_UP]
    return Outcome(
        rate=steady / (count - len(web.hostile)) / (seconds - 1 - WARM_UP),
        least_gap=min(later - earlier for times in web.log.values() for earlier, later in pairwise(times)),
        lag=statistics.quantiles(lags, n=100)[98],
        cost=cost,
    )


@contextmanager
def _watching(path: Path) -> Iterator[dict[str, float]]:
    """When each URL's row turned up in a file."""
    seen: dict[str, float] = {}
    ended = threading.Event()

    def watch() -> None:
        offset = 0
        while not ended.wait(0.01):
            with suppress(FileNotFoundError), path.open("rb") as file:
                file.seek(offset)
                for line in file.read().split(b"\n")[:-1]:
                    seen[json.loads(line)["url"]] = time.monotonic()
                    offset += len(line) + 1

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield seen
    finally:
        ended.set()
        thread.join()


def _row(name: str, outcome: Outcome) -> list[str]:
    cost = outcome.cost
    return [
        *(
            name,
            f"{outcome.rate * (DELAY + LATENCY):.0%}",
            f"{outcome.least_gap:.3f} s",
            f"{outcome.lag * 1000:.0f} ms",
        ),
        *(f"{cost.cpu / cost.wall:.2f}", f"{cost.driver_cpu / cost.cpu:.0%}", megabytes(cost.memory)),
    ]


def report(many: int, seconds: float = SECONDS) -> None:
    """The delay runs from the end of an answer, so the polite rate is one request in `DELAY + LATENCY`."""
    few = max(1, many // 20)
    cases = {f"{few} hosts": (few, False), f"{many:,} hosts": (many, False), "a tenth of them hostile": (many, True)}
    print_table(
        [
            *("Crawl", "Share of the polite rate", "Least gap", "Page to row, 99th percentile"),
            *("Cores used", "Driver's share", "Peak memory"),
        ],
        (_row(name, crawl(count, seconds, hostile)) for name, (count, hostile) in cases.items()),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="a polite crawl of many slow hosts")
    parser.add_argument("--hosts", type=int, default=HOSTS)
    parser.add_argument("--seconds", type=float, default=SECONDS)
    arguments = parser.parse_args()
    report(arguments.hosts, arguments.seconds)
