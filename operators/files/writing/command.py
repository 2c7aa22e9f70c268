"""The user's command, which runs after each round that is published."""

import logging
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

import flow
from flow import explain, format_duration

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

    def run(self, path: Path, log: logging.Logger) -> None:
        """A failure is logged and ends nothing: the round is committed, and the next may go better."""
        arguments = [*self._arguments, str(path)]
        try:
            # Standard output is for results.
            self._process = subprocess.Popen(
                arguments, cwd=self._folder, stdin=subprocess.DEVNULL, stdout=_STANDARD_ERROR
            )
            if status := self._process.wait(self._timeout):
                log.error("the command %s failed with status %d", arguments[0], status)
        except subprocess.TimeoutExpired:
            self.end()
            log.error("the command %s outlasted command_timeout (%s)", arguments[0], format_duration(self._timeout))
        except OSError as error:
            log.error("the command could not be run: %s", explain(error))

    def end(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
