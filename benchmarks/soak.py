"""Whether a crawl levels off over many rounds of a changing site, and what a large one costs to hold and to restart.

    python -m benchmarks.soak [--rounds 50] [--pages 30000]

The large crawl queues ten URLs for each page that it stores. A million pages take about a quarter of an hour.
"""

import argparse
import asyncio
import random
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.hosts import NOT_FOUND, page, serve
from benchmarks.measure import FLOW, megabytes, print_table

SITE_PAGES = 400
WORDS = [f"{first}{second}" for first in ("red", "old", "far", "big", "dry", "new") for second in range(150)]


class ChangingSite:
    """Between two rounds a fifth of the pages are rewritten, and a twentieth give way to new ones."""

    def __init__(self, on_round: Callable[[int], None]) -> None:
        self.round = 0
        self._on_round = on_round
        self._random = random.Random(1)
        self._texts = {number: self._text() for number in range(SITE_PAGES)}

    async def answer(self, host: str, path: str, writer: asyncio.StreamWriter) -> None:
        if path == "/":
            self._change()
            writer.write(page("Contents", iter(self._texts)))
        elif path[1:].isdecimal() and (text := self._texts.get(int(path[1:]))):
            writer.write(page(text, iter("/")))
        else:
            writer.write(NOT_FOUND)

    def _change(self) -> None:
        self._on_round(self.round)
        self.round += 1
        for number in self._random.sample(list(self._texts), SITE_PAGES // 5):
            self._texts[number] = self._text()
        for number in self._random.sample(list(self._texts), SITE_PAGES // 20):
            self._texts[max(self._texts) + 1] = self._text()
            del self._texts[number]

    def _text(self) -> str:
        return " ".join(self._random.choices(WORDS, k=1000))


@contextmanager
def _running(folder: Path, hosts: list[str], options: str, outputs: list[str]) -> Iterator[psutil.Popen]:
    """The flow is killed at the end."""
    lines = [f'operators.web = {{type = "crawl", seeds = {hosts}, delay = "0s", connections = 4, {options}}}']
    lines += [f'operators.{name} = {{type = "write", input = "web.{name}", path = "{name}.csv"}}' for name in outputs]
    (folder / "soak.toml").write_text("\n".join(lines))
    with psutil.Popen(
        [*FLOW, "run", "soak.toml"], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as flow:
        try:
            yield flow
        finally:
            with suppress(psutil.NoSuchProcess):
                flow.kill()


def _wait(flow: psutil.Popen, is_done: Callable[[], bool]) -> int:
    """Returns the driver's peak memory meanwhile."""
    peak = flow.memory_info().rss
    while not is_done():
        if flow.poll() is not None:
            raise SystemExit(f"flow exited with {flow.returncode}")
        peak = max(peak, flow.memory_info().rss)
        time.sleep(0.02)
    return int(peak)


def _state_size(folder: Path) -> int:
    size = 0
    for path in (folder / ".flow").rglob("*"):
        with suppress(FileNotFoundError):
            size += path.stat().st_size
    return size


def soak(rounds: int) -> list[list[str]]:
    rows = []

    def sample(finished: int) -> None:
        if finished and (finished == 1 or finished % max(1, rounds // 10) == 0):
            family = [flow, *flow.children()]
            memory, files = sum(one.memory_info().rss for one in family), sum(one.num_fds() for one in family)
            rows.append([str(finished), megabytes(memory), str(files), f"{_state_size(Path(name)) / 1e6:.1f} MB"])

    site = ChangingSite(sample)
    with (
        serve(1, site.answer) as hosts,
        tempfile.TemporaryDirectory() as name,
        _running(Path(name), hosts, 'revisit = "0s"', ["main", "links", "changes"]) as flow,
    ):
        _wait(flow, lambda: site.round > rounds)
    return rows


def large(pages: int) -> list[str]:
    served = 0

    async def answer(host: str, path: str, writer: asyncio.StreamWriter) -> None:
        nonlocal served
        served += 1
        first = 11 * int(path[1:] if path[1:].isdecimal() else 0) + 1
        writer.write(page(f"Page {path}", iter(range(first, first + 11))))

    with serve(20, answer) as hosts, tempfile.TemporaryDirectory() as name:
        with _running(Path(name), hosts, "robots = false", ["main"]) as flow:
            memory = _wait(flow, lambda: served >= pages)
            flow.terminate()
            flow.wait()
        time.sleep(1)
        stored, started = served, time.monotonic()
        with _running(Path(name), hosts, "robots = false", ["main"]) as flow:
            _wait(flow, lambda: served > stored)
            restart = time.monotonic() - started
        size = _state_size(Path(name))
    return [f"{stored:,}", f"{10 * stored:,}", megabytes(memory), f"{restart:.1f} s", megabytes(size)]


def main() -> None:
    parser = argparse.ArgumentParser(description="long and large crawls")
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--pages", type=int, default=30_000)
    arguments = parser.parse_args()
    print_table(["After round", "Memory, all processes", "Open files", "State"], soak(arguments.rounds))
    print()
    headings = ["Pages fetched", "URLs queued", "Driver's peak memory", "Restart to first request", "State"]
    print_table(headings, [large(arguments.pages)])


if __name__ == "__main__":
    main()
