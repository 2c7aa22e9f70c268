"""The wall time, CPU time and peak memory of a command and all its processes."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "flow-bench"
"""Generated inputs and the peers' environment, kept between runs."""

FLOW = [sys.executable, "-P", "-m", "flow"]
Command = Sequence[str | Path]


@dataclass(frozen=True)
class Measurement:
    wall: float
    cpu: float
    memory: int
    """The largest sum of all its processes' resident sizes, sampled ten times a second."""
    driver_cpu: float
    """The CPU time of the first process alone, at the last sample."""
    driver_memory: int
    output: str
    driver_samples: Sequence[tuple[float, float]] = ()
    """`time.monotonic()` and `driver_cpu` at each sample."""


def measure(command: Command, folder: Path, env: Mapping[str, str] | None = None) -> Measurement:
    """Run a command in a folder. If it fails, so does this, with what it printed."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env={**os.environ, **(env or {})}, stdout=output, stderr=output)
        sampler = _Sampler(process.pid)
        sampler.start()
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        sampler.done.set()
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        printed = output.read()
    if process.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} exited with {process.returncode}:\n{printed[-3000:]}")
    cpu = usage.ru_utime + usage.ru_stime
    return Measurement(
        wall, cpu, sampler.memory, sampler.driver_cpu, sampler.driver_memory, printed, sampler.driver_samples
    )


class _Sampler(threading.Thread):
    def __init__(self, pid: int) -> None:
        super().__init__(daemon=True)
        self.done = threading.Event()
        self.memory = self.driver_memory = 0
        self.driver_cpu = 0.0
        self.driver_samples: list[tuple[float, float]] = []
        self._root = psutil.Process(pid)

    def run(self) -> None:
        while not self.done.wait(0.1):
            with suppress(psutil.Error):
                own = self._root.memory_info().rss
                self.driver_memory = max(self.driver_memory, own)
                self.driver_cpu = sum(self._root.cpu_times()[:2])
                self.driver_samples.append((time.monotonic(), self.driver_cpu))
                children = sum(child.memory_info().rss for child in self._root.children(recursive=True))
                self.memory = max(self.memory, own + children)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (headings, ["---"] * len(headings)):
        print(f"| {' | '.join(row)} |", flush=True)
    for cells in rows:
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"
