"""A cluster on separate hosts, one of which is cut off in mid-round, against a local run. It needs root and iproute2.

Each host is a network namespace. The workers' hosts have the installed code, but cannot see the spec or the state.
Each serves the demo's sites on its own loopback, where its worker fetches them.
"""

import os
import shlex
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

from benchmarks.measure import FLOW, ROOT, print_table
from flow.demo.server import handler_for
from flow.demo.sites import build_sites
from tests.flow.conftest import EXAMPLES
from tests.processes import wait_for
from tests.whole_flow import checked_results, pages_written, whole_spec

PORTS = dict(zip(build_sites(), range(8801, 8900), strict=False))
ADDRESSES = {"driver": "10.77.0.1", "first": "10.77.0.2", "second": "10.77.0.3"}
SCHEDULER = f"tcp://{ADDRESSES['driver']}:8786"
SERVE = [sys.executable, "-m", "benchmarks.separate_hosts", "serve"]


def ip(command: str) -> None:
    subprocess.run(["ip", *command.split()], check=True)


def namespace(host: str) -> str:
    return f"flow-{os.getpid()}-{host}"


@contextmanager
def network() -> Iterator[None]:
    """The workers' hosts are wired to a bridge on the driver's. None has a route to anywhere else."""
    hub = namespace("driver")
    with ExitStack() as stack:
        for host in ADDRESSES:
            ip(f"netns add {namespace(host)}")
            stack.callback(ip, f"netns delete {namespace(host)}")
            ip(f"-n {namespace(host)} link set lo up")
        ip(f"-n {hub} link add wire type bridge")
        for host, address in ADDRESSES.items():
            if host != "driver":
                ip(f"-n {hub} link add {host} type veth peer name wire netns {namespace(host)}")
                ip(f"-n {hub} link set {host} master wire up")
            ip(f"-n {namespace(host)} address add {address}/24 dev wire")
            ip(f"-n {namespace(host)} link set wire up")
        yield


@contextmanager
def started(host: str, command: list[str], log: Path, hidden: Path | None = None) -> Iterator[subprocess.Popen[bytes]]:
    """`hidden` is a folder that the command finds empty."""
    line = f"mount -t tmpfs none {shlex.quote(str(hidden))} && " * bool(hidden) + f"exec {shlex.join(command)}"
    with log.open("w") as file:
        call = ["ip", "netns", "exec", namespace(host), "sh", "-c", line]
        process = subprocess.Popen(call, cwd=ROOT, stdout=file, stderr=file)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def write_spec(folder: Path, settings: str, delay: str) -> list[str]:
    seeds = [f"http://127.0.0.1:{port}/" for port in PORTS.values()]
    folder.mkdir()
    spec = whole_spec(seeds, EXAMPLES, flow=settings, crawl=f'delay = "{delay}"', dice="min_support = 3")
    (folder / "spec.toml").write_text(spec)
    return [*FLOW, "run", str(folder / "spec.toml")]


def compare(scratch: Path, stack: ExitStack) -> None:
    def start(host: str, name: str, command: list[str], ready: str = "") -> subprocess.Popen[bytes]:
        log = scratch / f"{host}-{name}.log"
        process = stack.enter_context(started(host, command, log, None if host == "driver" else scratch))
        wait_for(lambda: ready in log.read_text())
        return process

    def dask(host: str, *arguments: str) -> list[str]:
        return [sys.executable, "-m", "dask", *arguments, "--host", ADDRESSES[host], "--no-dashboard"]

    for host in ADDRESSES:
        start(host, "sites", SERVE, "serving")
    assert start("driver", "local", write_spec(scratch / "local", "", "0s")).wait() == 0

    start("driver", "scheduler", dask("driver", "scheduler"), "Scheduler at")
    for host in ("first", "second"):
        start(host, "worker", dask(host, "worker", SCHEDULER, "--nthreads", "1", "--no-nanny"), "Registered to")
    driver = start("driver", "run", write_spec(scratch / "cluster", f'cluster = "{SCHEDULER}"', "500ms"))
    wait_for(lambda: pages_written(scratch / "cluster") >= 20)
    before = pages_written(scratch / "cluster")
    ip(f"-n {namespace('driver')} link set first down")
    status, log = driver.wait(600), (scratch / "driver-run.log").read_text()
    assert status == 0 and "is lost" in log, log

    local, cluster = checked_results(scratch / "local"), checked_results(scratch / "cluster")
    print(f"A worker was cut off after {before} pages. DICE's counts are exact in both runs.\n")
    pairs = {name: (rows, getattr(cluster, name)) for name, rows in vars(local).items()}
    print_table(
        ["", "Local", "On three hosts", "The same"],
        ([name, f"{len(a):,}", f"{len(b):,}", "yes" if a == b else "NO"] for name, (a, b) in pairs.items()),
    )
    if local != cluster:
        raise SystemExit(1)


def serve() -> None:
    for name, pages in build_sites().items():
        server = ThreadingHTTPServer(("127.0.0.1", PORTS[name]), handler_for(pages))
        threading.Thread(target=server.serve_forever).start()
    print("serving", flush=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["serve"]:
        serve()
    else:
        with tempfile.TemporaryDirectory() as folder, network(), ExitStack() as processes:
            compare(Path(folder), processes)
