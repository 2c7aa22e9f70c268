"""Flows to look at: in a thread of the test's own process, or as the `flow` command."""

import json
import os
import re
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from queue import Queue
from urllib.parse import urlsplit

import trio
from prometheus_client.parser import text_string_to_metric_families

from flow.dashboard.serve import serve
from flow.errors import FlowError
from flow.runtime.run import open_run
from flow.spec.compile import compile_spec
from flow.spec.spec import Spec
from tests.flow.dashboard.plugins import Digits, Judge, Numbers, Shelf
from tests.processes import ROOT, wait_for


@dataclass
class Answer:
    status: int
    headers: dict
    body: bytes

    def json(self):
        assert self.status == 200, self.body
        return json.loads(self.body)


@dataclass
class Site:
    url: str

    @property
    def address(self):
        return urlsplit(self.url).netloc

    def ask(self, path, method="GET", **headers):
        connection = HTTPConnection(self.address, timeout=90)
        connection.request(method, path, headers={name.replace("_", "-"): value for name, value in headers.items()})
        response = connection.getresponse()
        answer = Answer(response.status, dict(response.headers), response.read())
        connection.close()
        return answer

    def status(self):
        return self.ask("/api/status").json()

    def health(self, state):
        """The reasons, once the health is in this state."""
        return wait_for(lambda: (health := self.status()["health"])["state"] == state and health)["reasons"]

    def metrics(self):
        families = text_string_to_metric_families(self.ask("/metrics").body.decode())
        return {(s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples}

    def rows(self, query):
        page = self.ask(f"/api/table?limit=200&{query}").json()
        return [dict(zip((column["name"] for column in page["columns"]), row, strict=True)) for row in page["rows"]]

    def until(self, state):
        return wait_for(lambda: (status := self.status())["state"] == state and status)


def numbers_spec(folder, numbers=None, digits=None, **settings):
    spec = Spec.empty("numbers", folder, **{"dashboard": "127.0.0.1:0", "workers": 1, **settings})
    spec.add("source", Numbers, **numbers or {})
    spec.add("tally", Digits, input="source", **digits or {})
    return spec


def empty_spec(folder, **settings):
    return Spec.empty("spec", folder, **{"dashboard": "127.0.0.1:0", "workers": 1, **settings})


def shelf_spec(folder, rows, **options):
    spec = empty_spec(folder)
    spec.add("shelf", Shelf, rows=rows if callable(rows) else lambda: rows, **options)
    return spec


def judged_spec(folder, reason, **numbers):
    spec = empty_spec(folder)
    spec.add("source", Numbers, **numbers)
    spec.add("judge", Judge, input="source", reason=reason)
    return spec


@contextmanager
def served(spec):
    """Run a spec, and keep its dashboard up until the block ends."""
    started, leave = Queue(), threading.Event()

    async def attend(run):
        async def execute():
            with suppress(FlowError):
                await run.execute()

        async with trio.open_nursery() as serving:
            started.put((await serving.start(serve, run)).url)
            async with trio.open_nursery() as running:
                running.start_soon(execute)
                await trio.to_thread.run_sync(leave.wait)
                run.stop(drain=False)
            serving.cancel_scope.cancel()

    with open_run(compile_spec(spec)) as run:
        thread = threading.Thread(target=trio.run, args=(attend, run))
        thread.start()
        try:
            yield Site(started.get(timeout=90))
        finally:
            leave.set()
            thread.join()


@contextmanager
def files_served(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def with_plugins(folder):
    """The environment in which the `flow` command knows the types "numbers" and "digits"."""
    distribution = folder / "plugins" / "counting-1.0.dist-info"
    distribution.mkdir(parents=True, exist_ok=True)
    (distribution / "METADATA").write_text("Metadata-Version: 2.1\nName: counting\nVersion: 1.0\n")
    points = "".join(f"{kind.__name__.lower()} = {kind.__module__}:{kind.__name__}\n" for kind in (Numbers, Digits))
    (distribution / "entry_points.txt").write_text(f"[flow.operators]\n{points}")
    return {"PYTHONPATH": os.pathsep.join([str(ROOT), str(distribution.parent)])}


def site_of(process):
    return Site(wait_for(lambda: re.search(r"the dashboard is at (http://[^/]+/)", process.log.read_text()))[1])
