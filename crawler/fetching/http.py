"""The built-in fetcher: HTTP/1.1 through aiohttp, behind the address guard."""

import errno
import os
import resource
import socket
import ssl
from contextlib import suppress
from functools import cache
from ipaddress import ip_address

import aiohttp
from aiohttp.http_exceptions import LineTooLong
from yarl import URL

from crawler.fetching.fetcher import Answer, Failure, Fault, Fetcher, FetcherSettings, Request
from crawler.web.addresses import is_private
from crawler.web.bodies import Damaged, read_body

MAX_HEADER_BYTES = 128 * 1024
MAX_HEADERS = 256

_PRIVATE = "a private address, which no seed names; add it to the seeds, or set allow_private = true"
_NO_NETWORK = (errno.ENETDOWN, errno.ENETUNREACH)


class PrivateAddress(OSError):
    def __init__(self, address: str) -> None:
        super().__init__(errno.EACCES, f"{address} is {_PRIVATE}")


class Disconnected(Exception):
    """Stands in for an error on which aiohttp would send the request again at once, whatever the host's delay."""


class HttpFetcher(Fetcher):
    def __init__(self, settings: FetcherSettings) -> None:
        super().__init__(settings)
        # Guarded hosts have a pool of their own, so they never get a connection that was made for a trusted one.
        self._sessions: dict[bool, aiohttp.ClientSession] = {}

    async def fetch(self, request: Request) -> Answer:
        answer = None
        try:
            async with await self._send(request) as response:
                answer = Answer(response.status, list(response.headers.items()))
                if limit := request.body_limit(answer):
                    answer.body = await read_body(response, limit, cut=request.is_for_rules)
                return answer
        except (aiohttp.ClientError, OSError, Damaged, Disconnected) as error:
            raise _failure(error, has_answered=answer is not None) from None

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    async def _send(self, request: Request) -> aiohttp.ClientResponse:
        url, proxy = URL(request.url, encoded=True), self.settings.proxy
        if proxy and not request.may_be_private:
            _check_name(url.raw_host or "")
        return await self._session(guarded=not (request.may_be_private or proxy)).request(
            request.method,
            url,
            headers=request.headers,
            data=request.body,
            allow_redirects=False,
            proxy=proxy,
            middlewares=(_only_once,) if request.is_paced else None,
        )

    def _session(self, guarded: bool) -> aiohttp.ClientSession:
        if guarded not in self._sessions:
            _allow_many_sockets()
            certificates = self.settings.ca_certificates
            connector = aiohttp.TCPConnector(
                limit=0,  # the driver limits what is in flight, so no request waits for a connection
                ssl=_trusting(certificates) if certificates else True,
                ttl_dns_cache=300,
                socket_factory=_public_socket if guarded else None,
            )
            self._sessions[guarded] = aiohttp.ClientSession(
                connector=connector,
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(),
                auto_decompress=False,
                max_line_size=MAX_HEADER_BYTES,
                max_field_size=MAX_HEADER_BYTES,
                max_headers=MAX_HEADERS,
            )
        return self._sessions[guarded]


def _failure(error: Exception, has_answered: bool) -> Failure:
    """No message quotes aiohttp's, which can hold a request's headers or the proxy's password."""
    if refusal := _guard_refusal(error):
        return Failure(Fault.FINAL, refusal, "address")
    match error:
        case Damaged():
            return Failure(Fault.BROKEN, str(error), "damaged")
        case _ if has_answered:
            return Failure(Fault.BROKEN, "its body was cut off", "damaged")
        case aiohttp.ClientConnectorCertificateError():
            cause = getattr(error.certificate_error, "verify_message", "")
            reason = f"its certificate is not trusted ({cause}); for a private authority, set ca_file"
            return Failure(Fault.FINAL, reason, "certificate")
        case aiohttp.ClientHttpProxyError():
            return _silent(f"the proxy answered HTTP {error.status}")
        case aiohttp.ClientResponseError() if _is_too_long(error):
            return Failure(Fault.FINAL, f"it has a header of over {MAX_HEADER_BYTES >> 10} KiB", "size")
        case aiohttp.ClientResponseError():
            return Failure(Fault.BROKEN, "its answer is not valid HTTP, or has too many headers", "damaged")
        case aiohttp.ClientConnectorError():
            is_ours = isinstance(error, aiohttp.ClientConnectorDNSError) or error.errno in _NO_NETWORK
            return Failure(Fault.SILENT, _why_unconnected(error), "network" if is_ours else "unreachable")
        case _:
            return _silent("the connection was closed without an answer")


def _silent(reason: str) -> Failure:
    return Failure(Fault.SILENT, reason, "unreachable")


def _why_unconnected(error: aiohttp.ClientConnectorError) -> str:
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return f'the name "{error.host}" could not be resolved'
    if isinstance(error, aiohttp.ClientSSLError):
        return f"TLS failed ({getattr(error.os_error, 'reason', None)}); does it speak plain http?"
    to = " to the proxy" if isinstance(error, aiohttp.ClientProxyConnectionError) else ""
    return f"cannot connect{to}: {os.strerror(error.errno) if error.errno else 'no address answered'}"


def _is_too_long(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, LineTooLong) or _is_too_long(error.__cause__))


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


async def _only_once(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise Disconnected from error


def _trusting(ca_certificates: str) -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(cadata=ca_certificates)
    return context


@cache
def _allow_many_sockets() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536) if hard > 0 else 10_240), hard))
