"""A crawl of many slow hosts on ever more Dask workers, and what each page costs the driver."""

import asyncio
import random
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import polars as pl
import psutil

from benchmarks.hosts import NOT_FOUND, page, serve
from benchmarks.measure import FLOW, measure, print_table
from benchmarks.testweb import crawl_table, pages_file, write_table
from flow.state.folder import Folder
from tests.dask_cluster import dask_cluster

HOSTS = 2000
LATENCY = 3.0
SECONDS, WARM_UP = 33, 15


class SlowWeb:
    """Each page has the text of a testweb page, and 90 links of which ten are new."""

    def __init__(self, texts: list[str]) -> None:
        self.sent: list[float] = []
        self._texts = texts

    async def answer(self, host: str, path: str, writer: asyncio.StreamWriter) -> None:
        if path == "/robots.txt":
            writer.write(NOT_FOUND)
            return
        await asyncio.sleep(LATENCY * random.uniform(0.5, 1.5))
        first = 10 * int(path[1:] or 0) + 1
        writer.write(page(random.choice(self._texts), iter(range(first, first + 90))))
        self.sent.append(time.monotonic())


def crawl(count: int, workers: int, texts: list[str]) -> tuple[float, ...]:
    """Pages a second and cores in use. For each page: the driver's CPU time, steady and in all, traffic and state."""
    web = SlowWeb(texts)
    with ExitStack() as stack:
        hosts = stack.enter_context(serve(count, web.answer))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        where = "workers = 1"
        if workers:
            cluster = stack.enter_context(dask_cluster(folder))
            cluster.add_workers(workers)
            where = f'cluster = "{cluster.address}"'
        spec = crawl_table([f"http://{host}/" for host in hosts], delay="1s", connections=1, max_time=f"{SECONDS}s")
        save = write_table("web", "pages.jsonl", ["url", "title", "text"])
        (folder / "spec.toml").write_text(f'[flow]\nstate = "state"\n{where}\n{spec}{save}')
        traffic = _loopback_bytes()
        psutil.cpu_percent()
        cost = measure([*FLOW, "run", "spec.toml"], folder)
        cores, traffic = psutil.cpu_percent() / 100 * (psutil.cpu_count() or 1), _loopback_bytes() - traffic
        pages, state = (folder / "pages.jsonl").read_bytes().count(b"\n"), Folder(folder / "state").size()
    start, span = web.sent[0] + WARM_UP, SECONDS - WARM_UP - 2 * LATENCY
    rate = sum(start <= at < start + span for at in web.sent) / span
    first, *_, last = (cpu for at, cpu in cost.driver_samples if start <= at < start + span)
    return rate, cores, (last - first) / (rate * span), cost.driver_cpu / pages, traffic / pages, state / pages


def _loopback_bytes() -> int:
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def _rows(count: int, sizes: Sequence[int]) -> Iterator[list[str]]:
    texts = pl.read_parquet(pages_file())["text"].sample(2000, seed=0).str.replace_all("<", "&lt;").to_list()
    fetched = 0.0
    for workers in sizes:
        rate, cores, steady, cpu, traffic, state = crawl(count, workers, texts)
        # Local workers reach the driver through a socket pair, so their loopback traffic is the fetching alone.
        fetched = fetched or traffic
        name, moved = (f"{workers} on Dask", f"{(traffic - fetched) / 1000:.1f} kB") if workers else ("1 local", "")
        times = (f"{seconds * 1000:.2f} ms" for seconds in (steady, cpu))
        yield [name, f"{rate:.0f}", f"{cores:.1f}", *times, moved, f"{state / 1000:.1f} kB"]


def report(count: int = HOSTS, workers: Sequence[int] = (0, 1, 2, 3, 4)) -> None:
    """No workers stands for one local worker."""
    costs = ["Driver's CPU a page, once under way", "With start-up", "Dask's traffic a page", "State a page"]
    print_table(["Workers", "Pages a second", "Cores busy", *costs], _rows(count, workers))


if __name__ == "__main__":
    report()
