"""What ten people watching the dashboard cost a crawl.

Each viewer asks for what the page does: its files, the stream of statuses, and every two seconds each operator's first
table and one page of an open panel. They are plain HTTP clients, as real viewers' browsers run on their own machines.
"""

import argparse
import asyncio
import json
import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import aiohttp

from benchmarks.measure import FLOW, ROOT, Measurement, measure, print_table
from benchmarks.testweb import crawl_table, serve

VIEWERS = 10
SAVE = '[operators.save]\ntype = "write"\ninput = "web"\ncolumns = ["url", "title"]\npath = "pages.csv"\n'
MINERS = """
[operators.words]
type = "dice"
input = "web"
[operators.directives]
type = "dipre"
input = "web"
seeds = [
    {name = "AcceptFilter", description = "Configures optimizations for a Protocol's Listener Sockets"},
    {name = "AccessFileName", description = "Name of the distributed configuration file"},
    {name = "Alias", description = "Maps URLs to filesystem locations"},
]
"""


@dataclass(frozen=True)
class Crawl:
    measured: Measurement
    pages: int
    answers: int
    seconds: float
    """The run's own. A flow that is watched stays a second longer, to hand its viewers their last tables."""

    @property
    def rate(self) -> float:
        return self.pages / self.seconds

    @property
    def effort(self) -> float:
        """All CPU time over the workers'. Their work never differs, so this holds where a machine's speed wanders."""
        return self.measured.cpu / (self.measured.cpu - self.measured.driver_cpu)


async def watch(url: str, number: int) -> int:
    """One viewer, until the flow exits. Returns how many statuses and tables it was given."""
    answers = 0
    async with aiohttp.ClientSession(url, raise_for_status=True) as session:

        async def get(path: str, **query: str) -> bytes:
            async with session.get(path, params=query) as response:
                return await response.read()

        for file in (ROOT / "flow/dashboard/page").iterdir():
            await get(f"page/{file.name}")
        await get("api/history")
        layout = json.loads(await get("api/layout"))
        firsts = [{"operator": name, "table": p["tables"][0]["name"]} for name, p in layout.items() if p["tables"]]
        polled = [*({**first, "limit": "7"} for first in firsts), firsts[number % len(firsts)]]
        with suppress(aiohttp.ClientConnectionError, aiohttp.ClientPayloadError):
            async with session.get("api/events", timeout=aiohttp.ClientTimeout()) as events:
                seconds = number
                while await events.content.readuntil(b"\n\n"):
                    seconds += 1
                    answers += 1 + len([await get("api/table", **query) for query in polled * (seconds % 2)])
    return answers


async def watch_together(port: int, viewers: int) -> int:
    for _ in range(600):
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return sum(await asyncio.gather(*(watch(f"http://127.0.0.1:{port}/", n) for n in range(viewers))))
        await asyncio.sleep(0.05)
    raise SystemExit("the dashboard did not start")


def crawl(spec: str, viewers: int) -> Crawl:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as threads:
        folder = Path(name)
        (folder / "spec.toml").write_text(f'[flow]\ndashboard = "127.0.0.1:{port}"\n{spec}')
        running = threads.submit(measure, [*FLOW, "run", "spec.toml", "--log-format", "json"], folder)
        answers = asyncio.run(watch_together(port, viewers)) if viewers else 0
        measured = running.result()
    status = json.loads(measured.output.splitlines()[-1])["status"]
    return Crawl(measured, status["operators"]["web"]["rows_out"], answers, status["ended"] - status["started"])


def compare(name: str, spec: str, pairs: int) -> list[object]:
    """Runs with and without viewers take turns to go first, and each pair gives a ratio."""
    runs = [{viewers: crawl(spec, viewers) for viewers in (0, VIEWERS)[:: (-1) ** pair]} for pair in range(pairs)]
    losses = sorted(1 - run[VIEWERS].rate / run[0].rate for run in runs)
    return [
        name,
        f"{runs[0][0].pages:,}",
        *(f"{median(run[viewers].rate for run in runs):,.0f}" for viewers in (0, VIEWERS)),
        f"{median(losses):.1%} ({losses[0]:.1%} to {losses[-1]:.1%})",
        f"{median(run[VIEWERS].effort / run[0].effort - 1 for run in runs):.1%}",
        runs[0][VIEWERS].answers,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=3, help="how many times to run each with and without viewers")
    parser.add_argument("--pages", type=int, default=100_000, help="crawl no more than this")
    parser.add_argument("--miners", action="store_true", help="feed the pages to DICE and DIPRE too")
    arguments = parser.parse_args()
    with serve() as seeds:
        spec = crawl_table(list(seeds.values()), max_pages=arguments.pages) + SAVE + MINERS * arguments.miners
        row = compare("crawl and both miners" if arguments.miners else "crawl", spec, arguments.pairs)
    headings = [
        "Flow",
        "Pages",
        "Pages/s, unwatched",
        f"Pages/s, {VIEWERS} viewers",
        "Rate lost",
        "More CPU, against the workers'",
    ]
    print_table([*headings, "Answers to viewers"], [row])


if __name__ == "__main__":
    main()
