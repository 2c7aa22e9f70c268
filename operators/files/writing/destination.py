"""How one round's rows reach their file. Each way of updating a format is a kind of destination."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

import flow
from operators.files.ownership import claim_file, keep_copy, sign, signature_of
from operators.files.writing.committed import CommittedRound


@dataclass(frozen=True)
class Placement:
    target: Path
    folder: Path
    """The spec's."""
    round: CommittedRound
    schema: pl.Schema
    adds: bool
    """The round is added to earlier ones."""


class Destination:
    """Its calls are those of an `Output`. A new one is made for each."""

    def __init__(self, placement: Placement, state: flow.State, log: logging.Logger) -> None:
        self.placement = placement
        self.target = placement.target
        self.round = placement.round
        self.state = state
        self.log = log

    def start(self) -> None:
        """Raise `FlowError` now if the round could not be written."""

    def add(self, rows: pl.DataFrame) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """All rows are in."""

    def build(self) -> None:
        """The slow part, which leaves the state alone."""

    def commit(self) -> Path | None:
        """Returns the finished file if it is, or is about to replace, the whole target."""
        return None

    def after_commit(self) -> None:
        """This may be called again, and must then add nothing twice."""

    def stop(self) -> None:
        """Leave a valid file of the first round so far."""

    @property
    def may_show_unfinished(self) -> bool:
        """The target may show this round before its commit: it is the first, and would hide no finished result."""
        if not self.round.is_first:
            return False
        if not self.target.exists() or not self.target.stat().st_size:
            return True
        found = signature_of(self.target)
        return found is not None and not found.delivery and self.round.signature.is_of_flow(found)

    def sign_unfinished(self, file: Path) -> None:
        sign(file, replace(self.round.signature, delivery=""))

    def publish(self, finished: Path) -> Path:
        """Have a file renamed over the target, of which a copy is kept unless it is this write's to replace."""
        if claim_file(self.target, self.round.signature, self.round.previous) == "copy first":
            self.log.warning("%s", keep_copy(self.target))
        sign(finished, self.round.signature)
        if self.target.exists():
            shutil.copymode(self.target, finished)
        self.state.publish(finished, self.target)
        return finished


def beside(target: Path, purpose: str = "part") -> Path:
    """A hidden file in the target's folder, since a rename is atomic only within one file system."""
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f".{target.name}.flow-{purpose}")


@contextmanager
def writing(path: object) -> Iterator[None]:
    """Name the output in the error of a full disk, which neither Polars nor a file that is open already does."""
    try:
        yield
    except (OSError, pl.exceptions.ComputeError) as error:
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise flow.FlowError(f"{path} cannot be written: {cause}; mend that, and run again") from None


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def check_writable(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise flow.FlowError(f"{path} is a folder or a device; name a file")
    folder = next(parent for parent in path.parents if os.path.lexists(parent))
    if not folder.is_dir():
        raise flow.FlowError(f"{path} cannot be written, since {folder} is not a folder; choose another path")
    for place in (folder, path):
        if place.exists() and not os.access(place, os.W_OK):
            raise flow.FlowError(f"{path} cannot be written: no permission for {place}; allow it, or choose another")
