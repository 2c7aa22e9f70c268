"""What the server answers."""

import asyncio
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from typing import cast

from aiohttp import web
from aiohttp.typedefs import Handler

from flow.dashboard import cells, files
from flow.dashboard.bridge import Bridge
from flow.dashboard.events import Events
from flow.dashboard.layout import describe
from flow.dashboard.serve import Action, Dashboard
from flow.dashboard.tables import Source, TableFailed, Tables
from flow.dashboard.tap import Tap
from flow.dashboard.view import View
from flow.errors import suggest
from flow.runtime.actors.actor import Actor
from flow.runtime.monitoring.status import Status

_MOST_ROWS = 200
_MOST_TAPPED_ROWS = 100_000
_DOWNLOAD_SLICE = 10_000


class Routes:
    def __init__(self, dashboard: Dashboard, bridge: Bridge, events: Events) -> None:
        self._dashboard = dashboard
        self._run = dashboard.run
        self._bridge = bridge
        self._events = events
        self._tables = Tables(dashboard.run, bridge)

    def all(self) -> list[web.AbstractRouteDef]:
        return [
            web.get("/", files.send),
            web.get("/page/{name}", files.send),
            web.get("/healthz", self._health),
            web.get("/metrics", self._metrics),
            web.get("/api/status", self._status),
            web.get("/api/events", self._stream, allow_head=False),
            web.get("/api/layout", self._layout),
            web.get("/api/history", self._history),
            web.get("/api/table", self._table),
            web.get("/api/detail", self._detail),
            web.get("/api/download", self._download, allow_head=False),
            web.get("/api/tap", self._tap, allow_head=False),
            web.post("/api/{action:pause|resume|finish|stop}", self._control),
        ]

    async def _health(self, request: web.Request) -> web.Response:
        state = await self._bridge.call(lambda: self._run.state)
        return web.json_response({"state": state}, status=503 if state == "failed" else 200)

    async def _metrics(self, request: web.Request) -> web.Response:
        from flow.dashboard.metrics import CONTENT_TYPE, exposition

        body = exposition(await self._present(), self._run.graph)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE})

    async def _status(self, request: web.Request) -> web.Response:
        return web.json_response(await self._present())

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        return await self._events.stream(request, await self._present())

    async def _layout(self, request: web.Request) -> web.Response:
        return web.json_response({name: asdict(describe(node)) for name, node in self._run.graph.nodes.items()})

    async def _history(self, request: web.Request) -> web.Response:
        return web.json_response([vars(point) for point in await self._bridge.call(self._dashboard.history.points)])

    async def _control(self, request: web.Request) -> web.Response:
        def obey() -> Status:
            self._dashboard.obey(cast(Action, request.match_info["action"]))
            return self._run.status()

        return web.json_response(await self._bridge.call(obey))

    async def _table(self, request: web.Request) -> web.Response:
        return web.json_response(text=await self._tables.page(self._source(request), _view(request)))

    async def _detail(self, request: web.Request) -> web.Response:
        frame = await self._tables.detail(request.query.get("page", ""), _number(request, "row", 0))
        if frame is None:
            raise web.HTTPGone(text="the table has moved on; open the row again")
        return web.json_response({"total": frame.height, **cells.for_page(frame.head(_MOST_ROWS))})

    async def _download(self, request: web.Request) -> web.StreamResponse:
        source, ending = self._source(request), _choice(request, "format", cells.FORMATS, "csv")
        frame = await self._tables.whole(source, _view(request))
        name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{source.operator}-{source.name}")
        content_type, encode = cells.FORMATS[ending]
        response = web.StreamResponse(
            headers={"Content-Type": content_type, "Content-Disposition": f'attachment; filename="{name}.{ending}"'}
        )
        with suppress(ConnectionError):
            await response.prepare(request)
            for start in range(0, frame.height or 1, _DOWNLOAD_SLICE):
                await response.write(await asyncio.to_thread(encode, frame.slice(start, _DOWNLOAD_SLICE), start == 0))
        return response

    async def _tap(self, request: web.Request) -> web.StreamResponse:
        actor = self._actor(request)
        output = _choice(request, "output", actor.node.plan.outputs, "main")
        tap = Tap(actor, output, min(_number(request, "rate", 100), _MOST_TAPPED_ROWS))
        return await tap.stream(request, self._bridge, self._events.closed)

    async def _present(self) -> Status:
        return await self._bridge.call(self._run.status)

    def _actor(self, request: web.Request) -> Actor:
        return self._run.actors[_choice(request, "operator", self._run.actors)]

    def _source(self, request: web.Request) -> Source:
        actor = self._actor(request)
        if "output" in request.query:
            return Source(actor.name, _choice(request, "output", actor.node.plan.outputs), None)
        tables = {table.name: table for table in actor.operator.tables}
        name = _choice(request, "table", tables)
        return Source(actor.name, name, tables[name])


@web.middleware
async def explain_failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except TableFailed as error:
        raise web.HTTPInternalServerError(text=str(error)) from None


def _view(request: web.Request) -> View:
    query = request.query
    return View(
        search=query.get("search", "")[:200],
        sort=query.get("sort"),
        descending=query.get("descending") == "true",
        offset=_number(request, "offset", 0),
        limit=min(_number(request, "limit", 20), _MOST_ROWS),
    )


def _choice(request: web.Request, parameter: str, choices: Iterable[str], default: str = "") -> str:
    value = request.query.get(parameter, default)
    if value not in choices:
        raise web.HTTPNotFound(text=f'there is no {parameter} "{value}"{suggest(value, choices)}')
    return value


def _number(request: web.Request, parameter: str, default: int) -> int:
    value = request.query.get(parameter, str(default))
    if not re.fullmatch(r"[0-9]{1,9}", value):
        raise web.HTTPBadRequest(text=f"{parameter} must be a whole number below a billion")
    return int(value)
