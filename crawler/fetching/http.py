"""The built-in fetcher: HTTP/1.1 on connections that aiohttp opens, behind the address guard."""

import asyncio
import base64
import errno
import os
import resource
import socket
import ssl
import string
from contextlib import suppress
from functools import cache
from ipaddress import ip_address
from urllib.parse import quote

import aiohttp
from yarl import URL

from crawler.fetching.connection import Connection, NoAnswer
from crawler.fetching.fetcher import Answer, Failure, Fault, Fetcher, FetcherSettings, Request, StaleConnection
from crawler.fetching.pool import Pool
from crawler.web.addresses import is_private
from crawler.web.bodies import Damaged, TooLarge, decode_body

_CLOSED = "the connection was closed without an answer"
_PRIVATE = "a private address, which no seed names; add it to the seeds, or set allow_private = true"
_NO_NETWORK = (errno.ENETDOWN, errno.ENETUNREACH)


class PrivateAddress(OSError):
    def __init__(self, address: str) -> None:
        super().__init__(errno.EACCES, f"{address} is {_PRIVATE}")


class HttpFetcher(Fetcher):
    def __init__(self, settings: FetcherSettings) -> None:
        super().__init__(settings)
        self._proxy = URL(settings.proxy) if settings.proxy else None
        self._connectors: dict[bool, aiohttp.TCPConnector] = {}
        self._pool = Pool()

    async def fetch(self, request: Request) -> Answer:
        scheme, _, host, path = request.url.split("/", 3)
        # A guarded host never gets a connection that was made for a trusted one.
        key = scheme, host, request.may_be_private
        is_relayed = bool(self._proxy) and scheme == "http:"
        message = self._message(request, host, request.url if is_relayed else f"/{path}", is_relayed)
        # Only a GET may be sent again, so nothing else risks a connection that the server is just closing.
        used = self._pool.take(key) if request.method == "GET" else None
        connection = used or await self._connect(request)
        try:
            answer = await connection.ask(message)
            if used and answer.status == 408:
                raise NoAnswer(is_garbled=False)
            if is_relayed and _is_from_proxy(answer):
                raise _proxy_failure(answer.status)
            await _read_body(connection, request, answer)
            return answer
        except NoAnswer as error:
            if used:
                self._pool.close(key)
                raise StaleConnection(Fault.SILENT, _CLOSED, "unreachable") from None
            garbled = Failure(Fault.BROKEN, "its answer is not valid HTTP", "damaged")
            raise garbled if error.is_garbled else _silent(_CLOSED) from None
        finally:
            self._pool.give_back(key, connection)

    async def close(self) -> None:
        self._pool.close_older_than(0)
        for connector in self._connectors.values():
            await connector.close()

    def _message(self, request: Request, host: str, target: str, is_relayed: bool) -> bytes:
        """The URL is sent as it is spelled, but for what a secret's value may have put into it."""
        headers = {"Host": host, **request.headers}
        if request.body is not None:
            headers["Content-Length"] = str(len(request.body))
        if is_relayed and self._proxy and self._proxy.user is not None:
            login = f"{self._proxy.user}:{self._proxy.password or ''}"
            headers["Proxy-Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        if " " in target or not (target.isascii() and target.isprintable()):
            target = quote(target, safe=string.punctuation)
        lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
        if lines.count("\n") + lines.count("\r") != 2 * len(headers):
            raise Failure(Fault.FINAL, "a header for it holds a line break", "damaged")
        head = f"{request.method} {target} HTTP/1.1\r\n{lines}\r\n"
        return head.encode(errors="surrogateescape") + (request.body or b"")

    async def _connect(self, request: Request) -> Connection:
        url = URL(request.url, encoded=True)
        try:
            if self._proxy and not request.may_be_private:
                _check_name(url.raw_host or "")
            connector = self._connector(guarded=not (request.may_be_private or self._proxy))
            where = aiohttp.ClientRequest("GET", url, proxy=self._proxy, loop=asyncio.get_running_loop())
            opened = await connector.connect(where, [], aiohttp.ClientTimeout())
        except (aiohttp.ClientError, OSError) as error:
            raise _failure(error) from None
        if opened.transport is None or (replaced := opened.protocol) is None:
            opened.close()
            raise _silent(_CLOSED)

        def tell_aiohttp() -> None:
            replaced.connection_lost(None)
            opened.close()

        return Connection(opened.transport, tell_aiohttp)

    def _connector(self, guarded: bool) -> aiohttp.TCPConnector:
        if guarded not in self._connectors:
            _allow_many_sockets()
            certificates = self.settings.ca_certificates
            self._connectors[guarded] = aiohttp.TCPConnector(
                limit=0,  # the driver limits what is in flight, so no request waits for a connection
                ssl=_trusting(certificates) if certificates else True,
                ttl_dns_cache=300,
                socket_factory=_public_socket if guarded else None,
            )
        return self._connectors[guarded]


async def _read_body(connection: Connection, request: Request, answer: Answer) -> None:
    if not (limit := request.body_limit(answer)):
        return connection.skip_body()
    if connection.promised_size > limit and not request.is_for_rules:
        raise TooLarge
    answer.body = await connection.read_body(limit)
    if answer.header("content-encoding") or answer.header("transfer-encoding"):
        codings = answer.all_headers("content-encoding") + answer.all_headers("transfer-encoding")
        try:
            answer.body = decode_body(answer.body, ",".join(codings), limit)
        except Damaged as error:
            raise Failure(Fault.BROKEN, str(error), "damaged") from None
    if len(answer.body) > limit and not request.is_for_rules:
        raise TooLarge
    return None


def _is_from_proxy(answer: Answer) -> bool:
    """A proxy's own 403 or 404 says nothing about the site. RFC 9209 and Squid each have a header that shows it."""
    is_marked = "error=" in (answer.header("proxy-status") or "") or answer.header("x-squid-error") is not None
    return answer.status == 407 or (answer.status >= 400 and is_marked)


def _proxy_failure(status: int) -> Failure:
    mend = "; check the user name and password in `proxy`" if status == 407 else ""
    return _silent(f"the proxy answered HTTP {status}{mend}")


def _failure(error: Exception) -> Failure:
    """Why no connection was made. No message quotes aiohttp's, which can hold the proxy's password."""
    if refusal := _guard_refusal(error):
        return Failure(Fault.FINAL, refusal, "address")
    match error:
        case aiohttp.ClientConnectorCertificateError():
            cause = getattr(error.certificate_error, "verify_message", "")
            reason = f"its certificate is not trusted ({cause}); for a private authority, set ca_file"
            return Failure(Fault.FINAL, reason, "certificate")
        case aiohttp.ClientHttpProxyError():
            return _proxy_failure(error.status)
        case aiohttp.ClientConnectorError():
            is_ours = isinstance(error, aiohttp.ClientConnectorDNSError) or error.errno in _NO_NETWORK
            return Failure(Fault.SILENT, _why_unconnected(error), "network" if is_ours else "unreachable")
        case _:
            return _silent(_CLOSED)


def _silent(reason: str) -> Failure:
    return Failure(Fault.SILENT, reason, "unreachable")


def _why_unconnected(error: aiohttp.ClientConnectorError) -> str:
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return f'the name "{error.host}" could not be resolved'
    if isinstance(error, aiohttp.ClientSSLError):
        return f"TLS failed ({getattr(error.os_error, 'reason', None)}); does it speak plain http?"
    to = " to the proxy" if isinstance(error, aiohttp.ClientProxyConnectionError) else ""
    return f"cannot connect{to}: {os.strerror(error.errno) if error.errno else 'no address answered'}"


def _guard_refusal(error: BaseException) -> str | None:
    """The guard's message, if it is behind this error. Errors for several addresses are merged into one text."""
    cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else error
    if isinstance(cause, PrivateAddress):
        return cause.strerror
    return f"its host has {_PRIVATE}" if _PRIVATE in str(cause) else None


def _public_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """Checked here, and not in a resolver, because this sees literal addresses too, and the very one that is used."""
    family, kind, protocol, _, (ip, *_) = address
    if is_private(str(ip)):
        raise PrivateAddress(str(ip))
    return socket.socket(family, kind, protocol)


def _check_name(name: str) -> None:
    """A proxy resolves names itself, so only addresses and localhost can be judged."""
    with suppress(ValueError):
        if f".{name}".removesuffix(".").endswith(".localhost") or is_private(str(ip_address(name))):
            raise PrivateAddress(name)


def _trusting(ca_certificates: str) -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(cadata=ca_certificates)
    return context


@cache
def _allow_many_sockets() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536) if hard > 0 else 10_240), hard))
