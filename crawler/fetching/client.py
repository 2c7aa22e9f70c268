"""A worker's connections, and the address guard on them."""

import asyncio
import errno
import resource
import socket
import ssl
from contextlib import suppress
from functools import cache
from ipaddress import ip_address

import aiohttp
from yarl import URL

from crawler.fetching.lease import Settings
from crawler.web.addresses import is_private

MAX_HEADER_BYTES = 128 * 1024
MAX_HEADERS = 256

_PRIVATE = "a private address, which no seed names; add it to the seeds, or set allow_private = true"

# Guarded hosts have a pool of their own, so they never get a connection that was made for a trusted one.
_Pool = tuple[asyncio.AbstractEventLoop, bool, str | None]
_sessions: dict[_Pool, tuple[aiohttp.ClientSession, asyncio.Task[None]]] = {}


class PrivateAddress(OSError):
    def __init__(self, address: str) -> None:
        super().__init__(errno.EACCES, f"{address} is {_PRIVATE}")


class Disconnected(Exception):
    """Stands in for an error on which aiohttp would send the request again at once, whatever the host's delay."""


async def get(
    url: str, headers: dict[str, str], settings: Settings, trusted: bool, paced: bool
) -> aiohttp.ClientResponse:
    """The answer, once its headers have come. The URL is sent exactly as it is spelled."""
    target = URL(url, encoded=True)
    if settings.proxy and not trusted:
        _check_name(target.raw_host or "")
    session = _session(not trusted and not settings.proxy, settings.ca_certificates)
    middlewares = (_only_once,) if paced else None
    return await session.get(
        target, headers=headers, allow_redirects=False, proxy=settings.proxy, middlewares=middlewares
    )


def guard_refusal(error: BaseException) -> str | None:
    """The guard's message, if it is behind this error. Errors for several addresses are merged into one text."""
    cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else error
    if isinstance(cause, PrivateAddress):
        return cause.strerror
    return f"its host has {_PRIVATE}" if _PRIVATE in str(cause) else None


def _session(guarded: bool, ca_certificates: str | None) -> aiohttp.ClientSession:
    pool = (asyncio.get_running_loop(), guarded, ca_certificates)
    if pool not in _sessions:
        _allow_many_sockets()
        connector = aiohttp.TCPConnector(
            limit=0,  # the driver limits what is in flight, so no request waits for a connection
            ssl=_trusting(ca_certificates) if ca_certificates else True,
            ttl_dns_cache=300,
            socket_factory=_public_socket if guarded else None,
        )
        session = aiohttp.ClientSession(
            connector=connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
            max_headers=MAX_HEADERS,
        )
        _sessions[pool] = session, asyncio.create_task(_close_with_the_loop(pool))
    return _sessions[pool][0]


async def _close_with_the_loop(pool: _Pool) -> None:
    try:
        await asyncio.Event().wait()
    finally:
        await _sessions.pop(pool)[0].close()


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
