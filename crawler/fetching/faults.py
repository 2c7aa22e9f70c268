"""What a status or an exception means for the crawl, in words for the user."""

import errno
import os
import time
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus

import aiohttp
from aiohttp.http_exceptions import LineTooLong

from crawler.fetching.client import MAX_HEADER_BYTES, Disconnected, guard_refusal
from crawler.fetching.lease import Miss, Verdict
from crawler.web.bodies import Damaged
from flow import format_duration

NETWORK_ERRORS = (aiohttp.ClientError, OSError, Damaged, Disconnected)

_NO_NETWORK = (errno.ENETDOWN, errno.ENETUNREACH)
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


def status_miss(response: aiohttp.ClientResponse, logged_in: bool) -> Miss:
    status = response.status
    reason = f"HTTP {status} {_PHRASES.get(status, '')}".strip()
    if status in (429, 503):
        return Miss(Verdict.BUSY, reason, retry_after=_retry_after(response))
    if status in (401, 403) and logged_in:
        return logged_out(reason)
    if status >= 500 or status == 408:
        return Miss(Verdict.BROKEN, reason)
    return Miss(Verdict.GONE if status in (204, 404, 410) else Verdict.FAILED, reason)


def logged_out(sign: str) -> Miss:
    return Miss(Verdict.LOGGED_OUT, f"the login is wrong or has expired ({sign}); renew it under `hosts`", "login")


def error_miss(error: Exception, timeout: float, has_answered: bool) -> Miss:
    """No message quotes aiohttp's, which can hold a request's headers or the proxy's password."""
    if refusal := guard_refusal(error):
        return Miss(Verdict.FAILED, refusal, "address")
    match error:
        case TimeoutError() if has_answered:
            return Miss(Verdict.FAILED, f"its body took longer than the timeout of {format_duration(timeout)}", "time")
        case TimeoutError():
            return _silent(f"no answer came within the timeout of {format_duration(timeout)}")
        case Damaged():
            return Miss(Verdict.BROKEN, str(error), "damaged")
        case _ if has_answered:
            return Miss(Verdict.BROKEN, "its body was cut off", "damaged")
        case aiohttp.ClientConnectorCertificateError():
            cause = getattr(error.certificate_error, "verify_message", "")
            reason = f"its certificate is not trusted ({cause}); for a private authority, set ca_file"
            return Miss(Verdict.FAILED, reason, "certificate")
        case aiohttp.ClientHttpProxyError():
            return _silent(f"the proxy answered HTTP {error.status}")
        case aiohttp.ClientResponseError() if _is_too_long(error):
            return Miss(Verdict.FAILED, f"it has a header of over {MAX_HEADER_BYTES >> 10} KiB", "size")
        case aiohttp.ClientResponseError():
            return Miss(Verdict.BROKEN, "its answer is not valid HTTP, or has too many headers", "damaged")
        case aiohttp.ClientConnectorError():
            is_ours = isinstance(error, aiohttp.ClientConnectorDNSError) or error.errno in _NO_NETWORK
            return Miss(Verdict.SILENT, _why_unconnected(error), "network" if is_ours else "unreachable")
        case _:
            return _silent("the connection was closed without an answer")


def _silent(reason: str) -> Miss:
    return Miss(Verdict.SILENT, reason, "unreachable")


def _why_unconnected(error: aiohttp.ClientConnectorError) -> str:
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return f'the name "{error.host}" could not be resolved'
    if isinstance(error, aiohttp.ClientSSLError):
        return f"TLS failed ({getattr(error.os_error, 'reason', None)}); does it speak plain http?"
    to = " to the proxy" if isinstance(error, aiohttp.ClientProxyConnectionError) else ""
    return f"cannot connect{to}: {os.strerror(error.errno) if error.errno else 'no address answered'}"


def _is_too_long(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, LineTooLong) or _is_too_long(error.__cause__))


def _retry_after(response: aiohttp.ClientResponse) -> float | None:
    """A date is measured against the server's own clock, which may be wrong."""
    value = response.headers.get("Retry-After", "").strip()
    if value.replace(".", "", 1).isdecimal():
        return float(value)
    when, now = _date(value), _date(response.headers.get("Date", ""))
    return None if when is None else max(0.0, when - (now or time.time()))


def _date(text: str) -> float | None:
    try:
        return mktime_tz(parsed) if (parsed := parsedate_tz(text)) else None
    except (ValueError, OverflowError):
        return None
