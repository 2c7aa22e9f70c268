"""How one round's rows reach their file. Each way of updating a format is a kind of destination."""

import logging
import os
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import polars as pl

import flow


@dataclass(frozen=True)
class Delivery:
    target: Path
    folder: Path
    """The spec's. Paths are stored relative to it, so that a project can be moved."""
    round: int
    schema: pl.Schema
    is_first: bool
    """No round has been committed to this path, so the file may show this one while it is unfinished."""
    keeps_all: bool

    @property
    def adds(self) -> bool:
        """The round is added to earlier ones."""
        return self.keeps_all and not self.is_first


class Destination:
    """Its calls follow the operator's. All that it must remember is in `state`, as a new one is made after a kill."""

    def __init__(self, delivery: Delivery, state: flow.State, log: logging.Logger) -> None:
        self.delivery = delivery
        self.target = delivery.target
        self.state = state
        self.log = log

    def start(self) -> None:
        """Raise `FlowError` now if the round could not be delivered."""

    def exists(self) -> bool:
        return self.target.exists()

    def set_aside(self) -> None:
        """Move what exists out of the way. It may be the history that an earlier state kept."""
        aside = backup_of(self.target)
        self.target.rename(aside)
        self.log.warning("%s was there before this flow's first round; it is now %s", self.target, aside.name)

    def add(self, rows: pl.DataFrame) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """All rows are in."""

    def build(self) -> None:
        """The slow part, which leaves the state alone."""

    def commit(self) -> Path | None:
        """Returns the finished file if it is, or is about to replace, the whole target."""
        return None

    def deliver(self) -> None:
        """The round is committed. This may be called again, and must then add nothing twice."""

    def stop(self) -> None:
        """Leave a valid file of the first round so far."""

    def publish(self, finished: Path) -> Path:
        if self.target.exists():
            shutil.copymode(self.target, finished)
        self.state.publish(finished, self.target)
        return finished


def beside(target: Path, purpose: str = "part") -> Path:
    """A hidden file in the target's folder, since a rename is atomic only within one file system."""
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f".{target.name}.flow-{purpose}")


def backup_of(file: Path) -> Path:
    seconds, nanoseconds = divmod(file.stat().st_mtime_ns, 10**9)
    return file.with_name(f"{file.name}.{time.strftime('%Y%m%dT%H%M%S', time.gmtime(seconds))}-{nanoseconds}.bak")


def sync(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


def check_writable(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise flow.FlowError(f"{path} is a folder or a device; name a file")
    folder = next(parent for parent in path.parents if os.path.lexists(parent))
    if not folder.is_dir():
        raise flow.FlowError(f"{path} cannot be written, since {folder} is not a folder; choose another path")
    for place in (folder, path):
        if place.exists() and not os.access(place, os.W_OK):
            raise flow.FlowError(f"{path} cannot be written: no permission for {place}; allow it, or choose another")
