"""The page's files, read once and kept in memory."""

from functools import cache
from pathlib import Path

from aiohttp import web

FOLDER = Path(__file__).with_name("page")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@cache
def texts() -> dict[str, str]:
    return {path.name: path.read_text(encoding="utf-8") for path in FOLDER.iterdir() if path.suffix in _TYPES}


async def send(request: web.Request) -> web.Response:
    name = request.match_info.get("name", "index.html")
    if name not in texts():
        raise web.HTTPNotFound
    return web.Response(text=texts()[name], content_type=_TYPES[Path(name).suffix])
