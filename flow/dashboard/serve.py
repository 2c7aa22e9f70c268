"""The dashboard of one run: `dashboard = await nursery.start(serve, run)`."""

import logging
import socket
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Literal

import trio

from flow.dashboard.address import listen, listening_privately, url_of
from flow.dashboard.history import History
from flow.runtime.monitoring.status import Status
from flow.runtime.run import Run

if TYPE_CHECKING:
    from flow.dashboard.server import Server

log = logging.getLogger("flow")

Action = Literal["pause", "resume", "finish", "stop"]
_SECONDS_BETWEEN_SAMPLES = 1.0


@dataclass
class Dashboard:
    """Like the run, it belongs to the trio thread."""

    run: Run
    url: str | None
    """None with `dashboard = false`. It never holds the token."""
    history: History = field(default_factory=History)
    listener: Callable[[Status], None] | None = None
    """The server, once it runs, which is handed each second's status."""
    ended_the_run: bool = False
    """A viewer asked for the run to finish or stop."""
    dismissed: trio.Event = field(default_factory=trio.Event)
    """A viewer pressed Stop after the run had ended."""

    def obey(self, action: Action) -> None:
        if self.run.outcome:
            if action == "stop":
                self.dismissed.set()
            return
        log.info("the dashboard asks to %s", action)
        self.ended_the_run |= action in ("finish", "stop")
        getattr(self.run, action)()


async def serve(run: Run, task_status: trio.TaskStatus[Dashboard] = trio.TASK_STATUS_IGNORED) -> None:
    """Serve until cancelled, then tell the viewers how the run ended. Raises `FlowError` if the address is taken.

    The sockets listen at once, but the server is loaded only when somebody connects: a short job never pays for it.
    """
    address = run.graph.settings.dashboard
    with ExitStack() as stack:
        public = stack.enter_context(listen(None if address is True else address)) if address else None
        private = stack.enter_context(listening_privately(run.store.folder.path))
        listeners = [listener for listener in (public, private) if listener]
        dashboard = Dashboard(run, url_of(public) if public else None)
        task_status.started(dashboard)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(_sample, dashboard)
            await _first_connection(listeners)
            module = await trio.to_thread.run_sync(import_module, "flow.dashboard.server")
            server: Server = module.Server(dashboard, nursery, listeners)
            await server.run()


async def _sample(dashboard: Dashboard) -> None:
    while True:
        status = dashboard.run.status()
        dashboard.history.record(status)
        if dashboard.listener:
            dashboard.listener(status)
        await trio.sleep(_SECONDS_BETWEEN_SAMPLES)


async def _first_connection(listeners: Sequence[socket.socket]) -> None:
    async def wait(listener: socket.socket) -> None:
        await trio.lowlevel.wait_readable(listener)
        nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        for listener in listeners:
            nursery.start_soon(wait, listener)
        await trio.sleep_forever()
