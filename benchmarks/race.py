"""Run flow and its peers in turn on the same input, check that their answers agree, and print medians and ratios.

    python -m benchmarks.race [NAME ...] [--repeats 3] [--scale 1] [--alone]

A module in benchmarks/races has a generator `races(scale)`. It prepares its input, `scale` times the usual size, under
`CACHE`, and yields each `Race` while any servers that it needs are up. Peers are scripts in benchmarks/peers, which run
in an environment of their own. A module whose work has no peer has `figures(scale)`, which prints its own tables.
"""

import argparse
import pkgutil
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from benchmarks import races
from benchmarks.measure import CACHE, ROOT, Command, Measurement, measure, megabytes, print_table

PEERS = ROOT / "benchmarks" / "peers"


@dataclass(frozen=True, eq=False)
class Entrant:
    """Each run has an empty folder of its own as its working directory. One that is in several races runs once."""

    name: str
    command: Command
    answer: Callable[[Path], Any]
    """Reads what the command left in its folder."""
    prepare: Callable[[Path], object] = lambda folder: None
    """Puts into the folder what the command needs, such as a spec. It is not timed."""


@dataclass(frozen=True)
class Race:
    work: str
    flow: Entrant
    peers: Sequence[Entrant]
    agree: Callable[[Any, Any], bool] = field(default=lambda ours, theirs: bool(ours == theirs))


def peer(script: str | Path, *arguments: object) -> Command:
    """The command that runs a script of benchmarks/peers in the peers' environment."""
    return [str(_peers_python()), str(PEERS / script), *map(str, arguments)]


@cache
def _peers_python() -> Path:
    environment, requirements = CACHE / "peers", PEERS / "requirements.txt"
    python, installed = environment / "bin" / "python", environment / requirements.name
    if not installed.exists() or installed.read_text() != requirements.read_text():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", requirements], check=True, stdout=sys.stderr)
        shutil.copy(requirements, installed)
    return python


@cache
def _run(entrant: Entrant, repeat: int) -> tuple[Measurement, Any]:
    with tempfile.TemporaryDirectory(dir=CACHE) as name:
        entrant.prepare(Path(name))
        return measure(entrant.command, Path(name)), entrant.answer(Path(name))


def _rows(race: Race, repeats: int, alone: bool) -> Iterator[list[str]]:
    entrants = [race.flow] if alone else [race.flow, *race.peers]
    runs: list[list[Measurement]] = [[] for _ in entrants]
    for repeat in range(repeats):
        measurements, (ours, *theirs) = zip(*(_run(entrant, repeat) for entrant in entrants), strict=True)
        for entrant, answer in zip(entrants[1:], theirs, strict=True):
            if not race.agree(ours, answer):
                raise SystemExit(f"{race.work}: the answers of flow and {entrant.name} differ")
        for so_far, measurement in zip(runs, measurements, strict=True):
            so_far.append(measurement)
    medians = [[statistics.median(getattr(m, key) for m in run) for key in ("wall", "cpu", "memory")] for run in runs]
    for entrant, (wall, cpu, memory) in zip(entrants, medians, strict=True):
        is_flow = entrant is race.flow
        ratios = ["", ""] if is_flow else [f"{wall / medians[0][0]:.2f}×", f"{cpu / medians[0][1]:.2f}×"]
        yield [race.work if is_flow else "", entrant.name, _seconds(wall), _seconds(cpu), megabytes(memory), *ratios]


def _seconds(value: float) -> str:
    return f"{value:.{1 + (value < 2)}f} s"


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(races.__path__)]
    parser = argparse.ArgumentParser(description="flow against its peers")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(names)}; by default all")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="times the usual size of the input")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    arguments = parser.parse_args()
    CACHE.mkdir(parents=True, exist_ok=True)
    modules = [import_module(f"{races.__name__}.{name}") for name in arguments.names or names]
    print_table(
        ["Work", "By", "Wall", "CPU", "Peak memory", "flow's speed", "In CPU time"],
        (
            row
            for module in modules
            if hasattr(module, "races")
            for race in module.races(arguments.scale)
            for row in _rows(race, arguments.repeats, arguments.alone)
        ),
    )
    for module in filter(lambda module: hasattr(module, "figures"), modules):
        print()
        module.figures(arguments.scale)


if __name__ == "__main__":
    main()
