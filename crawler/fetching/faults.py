"""What a status or a limit means for the crawl, in words for the user."""

import time
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus

from crawler.fetching.fetcher import Answer, Failure, Fault
from flow import format_duration, format_size

_PHRASES = {status.value: status.phrase for status in HTTPStatus}


def status_failure(answer: Answer, logged_in: bool) -> Failure:
    status = answer.status
    reason = f"HTTP {status} {_PHRASES.get(status, '')}".strip()
    if status in (429, 503):
        return Failure(Fault.BUSY, reason, retry_after=_retry_after(answer))
    if status in (401, 403) and logged_in:
        return logged_out(reason)
    if status == 202:
        return Failure(Fault.BROKEN, f"{reason}, which is not the page itself: it may be a challenge to robots")
    if status >= 500 or status in (407, 408):
        return Failure(Fault.BROKEN, reason)
    return Failure(Fault.GONE if status in (204, 404, 410) else Fault.FINAL, reason)


def logged_out(sign: str) -> Failure:
    return Failure(Fault.LOGGED_OUT, f"the login is wrong or has expired ({sign}); renew it under `hosts`", "login")


def timed_out(timeout: float, has_answered: bool) -> Failure:
    if has_answered:
        return Failure(Fault.FINAL, f"its body took longer than the timeout of {format_duration(timeout)}", "time")
    return Failure(Fault.SILENT, f"no answer came within the timeout of {format_duration(timeout)}", "unreachable")


def too_large(limit: int, is_own_limit: bool) -> Failure:
    mend = "; raise max_size to fetch it" if is_own_limit else ""
    return Failure(Fault.FINAL, f"its body is larger than {format_size(limit)}{mend}", "size")


def unreadable(error: Exception) -> Failure:
    """Whatever a page does to a library, it costs only that page. The error's text may hold a request's headers."""
    return Failure(Fault.FINAL, f"it could not be read ({type(error).__name__})", "damaged")


def _retry_after(answer: Answer) -> float | None:
    """A date is measured against the server's own clock, which may be wrong."""
    value = (answer.header("retry-after") or "").strip()
    if value.replace(".", "", 1).isdecimal():
        return float(value)
    when, now = _date(value), _date(answer.header("date") or "")
    return None if when is None else max(0.0, when - (now or time.time()))


def _date(text: str) -> float | None:
    try:
        return mktime_tz(parsed) if (parsed := parsedate_tz(text)) else None
    except (ValueError, OverflowError):
        return None
