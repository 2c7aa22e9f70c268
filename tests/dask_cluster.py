"""A real Dask scheduler and worker processes, all bound to 127.0.0.1."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager

from tests.processes import ROOT, wait_for


class Cluster:
    def __init__(self, folder, env):
        self.folder, self.env, self.processes = folder, env, []

    def start_scheduler(self, protocol):
        file = self.folder / "scheduler.json"
        arguments = ["--protocol", protocol, "--port", "0", "--scheduler-file", file]
        self.scheduler, _ = self._start("scheduler", *arguments)
        self.address = json.loads(wait_for(lambda: file.exists() and file.read_text().strip()))["address"]

    def add_workers(self, count=1, env=None):
        """Each is one process, in a folder of its own: no disk is shared."""
        started = [self._start("worker", self.address, "--no-nanny", "--nthreads", "1", env=env) for _ in range(count)]
        for _, log in started:
            wait_for(lambda log=log: "Registered to" in log.read_text())
        return [process for process, _ in started]

    def _start(self, *arguments, env=None):
        home = self.folder / f"dask-{len(self.processes)}"
        home.mkdir()
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with (home / "log").open("w") as log:
            self.processes.append(
                subprocess.Popen(
                    [sys.executable, "-m", "dask", *arguments, *loopback],
                    cwd=home,
                    env={**os.environ, "PYTHONPATH": str(ROOT), **self.env, **(env or {})},
                    stdout=log,
                    stderr=log,
                )
            )
        return self.processes[-1], home / "log"


@contextmanager
def dask_cluster(folder, protocol="tcp", env=None):
    cluster = Cluster(folder, env or {})
    try:
        cluster.start_scheduler(protocol)
        yield cluster
    finally:
        for process in cluster.processes:
            process.kill()
            process.wait()
