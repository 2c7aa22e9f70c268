"""The user's command, which runs after each round that is published."""

import shlex
import shutil
import subprocess
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

import flow
from flow import format_duration

_STANDARD_ERROR = 2


def words(command: object) -> object:
    """A validator that lets one string stand for a list, split as a shell would but with nothing expanded."""
    return shlex.split(command) if isinstance(command, str) else command


class Command:
    def __init__(self, arguments: Sequence[str], folder: Path, timeout: float) -> None:
        program, *rest = arguments
        found = shutil.which(folder / Path(program).expanduser() if "/" in program else program)
        if found is None:
            raise flow.FlowError(f'"{program}" is not a program that can be run; write "./{Path(program).name}" for '
                                 "one beside the spec, and make it executable")  # fmt: skip
        self._arguments = [str(found), *rest]
        self._folder = folder
        self._timeout = timeout
        self._process: subprocess.Popen[bytes] | None = None
        self._closed = threading.Event()

    def run(self, path: str) -> None:
        """Raises `Undelivered` if it fails."""
        program = self._arguments[0]
        if self._closed.is_set():
            raise flow.Undelivered("the flow has stopped")
        # Standard output is for results.
        process = self._process = subprocess.Popen(
            [*self._arguments, path], cwd=self._folder, stdin=subprocess.DEVNULL, stdout=_STANDARD_ERROR
        )
        try:
            status = process.wait(self._timeout)
        except subprocess.TimeoutExpired:
            self._end()
            reason = f"the command {program} outlasted command_timeout ({format_duration(self._timeout)})"
            raise flow.Undelivered(reason, lasting=True) from None
        if status:
            raise flow.Undelivered(f"the command {program} failed with status {status}")

    def wait_until(self, condition: Callable[[], object]) -> None:
        while not (condition() or self._closed.wait(0.02)):
            pass

    def close(self) -> None:
        self._closed.set()
        self._end()

    def _end(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
