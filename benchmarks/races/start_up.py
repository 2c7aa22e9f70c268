"""A run that has next to nothing to do, beside the time that flow's three main libraries take to load."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import FLOW
from benchmarks.race import Entrant, Race

SPEC = """
[operators]
rows = {type = "read", path = "in.csv"}
save = {type = "write", input = "rows", path = "out.csv", columns = ["name"]}
"""
BARE = "import os, polars, trio, pydantic.main; polars.read_csv('in.csv').write_csv('out.csv'); os._exit(0)"


def _prepare(folder: Path) -> None:
    (folder / "spec.toml").write_text(SPEC)
    (folder / "in.csv").write_text("name\nEmma\nDracula\n")


def _answer(folder: Path) -> str:
    return (folder / "out.csv").read_text()


def races(scale: float) -> Iterator[Race]:
    ours = Entrant("flow", [*FLOW, "run", "spec.toml"], _answer, _prepare)
    bare = Entrant("Polars, with trio and pydantic loaded", [sys.executable, "-c", BARE], _answer, _prepare)
    yield Race("Start up, and copy a file of two rows", ours, [bare])
