"""The dashboard's web server, on an asyncio loop in a thread of its own."""

import asyncio
import logging
import socket
import threading
from collections.abc import Sequence
from contextlib import suppress

import trio
from aiohttp import web

from flow.dashboard.bridge import Bridge
from flow.dashboard.events import Events
from flow.dashboard.guard import Guard, add_headers
from flow.dashboard.routes import Routes
from flow.dashboard.serve import Dashboard

_SECONDS_FOR_FAREWELL = 1.0

# aiohttp reports a malformed request by quoting it, and a request may hold the token.
_silent = logging.Logger("flow.dashboard.requests", logging.CRITICAL)


class Server:
    def __init__(self, dashboard: Dashboard, nursery: trio.Nursery, listeners: Sequence[socket.socket]) -> None:
        self._dashboard = dashboard
        self._listeners = listeners
        self._loop = asyncio.new_event_loop()
        self._events = Events()
        self._routes = Routes(dashboard, Bridge(nursery), self._events)

    async def run(self) -> None:
        """Runs under trio, until cancelled."""
        thread = threading.Thread(target=self._run_loop, name="dashboard", daemon=True)
        thread.start()
        history, soon = self._dashboard.history, self._loop.call_soon_threadsafe
        history.listener = lambda status: soon(self._events.publish, status)
        try:
            await trio.sleep_forever()
        finally:
            history.listener = None
            with suppress(RuntimeError):  # the loop has failed, and its thread has said why
                soon(self._events.close, self._dashboard.run.status())
            with trio.CancelScope(shield=True):
                await trio.to_thread.run_sync(thread.join, 3 * _SECONDS_FOR_FAREWELL)

    def _run_loop(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        token = self._dashboard.run.graph.settings.dashboard_token
        app = web.Application(middlewares=[Guard(token.get_secret_value() if token else None).check])
        app.on_response_prepare.append(add_headers)
        app.add_routes(self._routes.all())
        runner = web.AppRunner(
            app, access_log=None, logger=_silent, handler_cancellation=True, shutdown_timeout=_SECONDS_FOR_FAREWELL
        )
        await runner.setup()
        for listener in self._listeners:
            await web.SockSite(runner, listener.dup()).start()
        await self._events.closed.wait()
        await runner.cleanup()
