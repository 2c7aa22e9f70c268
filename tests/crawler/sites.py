"""Real HTTP servers on loopback, whose every answer a test can script."""

import hashlib
import socket
import struct
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from crawler import clock


@dataclass
class Reply:
    body: str | bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    type: str | None = "text/html"


@dataclass
class Hit:
    path: str
    headers: Message
    at: float
    status: int | None = None


def page(*links, text=""):
    return f"<html><body><p>{text}</p>" + "".join(f'<a href="{link}"></a>' for link in links)


def moved(location, **headers):
    return Reply(status=302, headers={"Location": location, **headers})


def in_turn(*answers):
    """Gives each answer once, and then the last for ever."""
    left = list(answers)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]


def reset(request):
    request.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    request.connection.close()


def raw(data):
    """Sends these bytes, and closes the connection."""
    return lambda request: request.wfile.write(data) and None


class Site:
    """`pages` maps a path to HTML, a status, a `Reply`, or a function of the request that gives one of these.

    A function that gives None has answered for itself. "*" stands for any other path. HTML gets an ETag.
    """

    def __init__(self, pages, tls=None):
        self.pages = pages
        self.hits = []
        self.closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.site = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http{'s' if tls else ''}://{self.host}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def asked(self, path=None):
        """The requests for a path, or for all pages."""
        return [hit for hit in self.hits if hit.path == path or (path is None and hit.path != "/robots.txt")]

    @property
    def paths(self):
        return sorted(hit.path for hit in self.asked())

    @property
    def gaps(self):
        return [later.at - earlier.at for earlier, later in zip(self.hits, self.hits[1:], strict=False)]

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """The crawler hangs up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        site = self.server.site
        site.hits.append(hit := Hit(self.path, self.headers, clock.now()))
        answer = site.pages.get(self.path, 404 if self.path == "/robots.txt" else site.pages.get("*", 404))
        while callable(answer):
            answer = answer(self)
        if answer is None:
            self.close_connection = True
            return
        reply = self._reply(answer)
        hit.status, body = reply.status, reply.body.encode() if isinstance(reply.body, str) else reply.body
        self.send_response(reply.status)
        for name, value in {"Content-Type": reply.type, "Content-Length": len(body), **reply.headers}.items():
            if value is not None:
                self.send_header(name, value)
        with suppress(OSError):
            self.end_headers()
            self.wfile.write(body)

    def do_POST(self):
        self.body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.do_GET()

    def _reply(self, answer):
        if isinstance(answer, str):
            etag = f'"{hashlib.sha256(answer.encode()).hexdigest()[:8]}"'
            return Reply(status=304) if self.headers["If-None-Match"] == etag else Reply(answer, headers={"ETag": etag})
        return Reply(status=answer) if isinstance(answer, int) else answer

    def log_message(self, *arguments):
        pass
