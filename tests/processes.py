"""The `flow` command as real processes."""

import os
import subprocess
import sys
import time
from pathlib import Path
from textwrap import dedent

import psutil

ROOT = Path(__file__).resolve().parents[1]


class Flows:
    def __init__(self, folder):
        self.folder = folder
        self._started = []

    def write(self, text, name="spec.toml"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"))
        return path

    def run(self, *arguments, status=0, env=None):
        """Run to the end, and check the exit status."""
        result = subprocess.run(**self._call(arguments, env), capture_output=True, text=True, timeout=200)
        assert result.returncode == status, result.stderr
        return result

    def start(self, *arguments, env=None):
        """Start in the background. All that it prints goes to the file at the process's `log`."""
        log = self.folder / f"flow-{len(self._started)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(**self._call(arguments, env), stdout=file, stderr=file)
        process.log = log
        self._started.append(process)
        return process

    def kill_all(self):
        for process in self._started:
            process.kill()
            process.wait()

    def _call(self, arguments, env):
        command = [sys.executable, "-P", "-m", "flow", *map(str, arguments)]
        return {"args": command, "cwd": self.folder, "env": {**os.environ, "PYTHONPATH": str(ROOT), **(env or {})}}


def wait_for(condition, seconds=90):
    """Poll until the condition gives something true, and return that. The limit only ends a broken test."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def is_gone(process):
    """For a psutil process. An orphan may stay a zombie, in a container without an init."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
