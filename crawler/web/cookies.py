"""The cookies of one host. They live in the driver's memory, and travel with each lease."""

import time
from collections.abc import Iterable
from http.cookiejar import http2time  # type: ignore[attr-defined]
from urllib.parse import urlsplit

from crawler.web.cookies_txt import Cookie

MAX_COOKIES = 150
MAX_COOKIE_BYTES = 4096


def is_for(cookie: Cookie, name: str) -> bool:
    """Whether a host of this name, without its port, is sent the cookie."""
    return name == cookie.domain or (cookie.subdomains and name.endswith(f".{cookie.domain}"))


def merged(*cookies: Iterable[Cookie]) -> tuple[Cookie, ...]:
    """The latest of each name and path."""
    latest = {(cookie.name, cookie.path): cookie for some in cookies for cookie in some}
    return tuple(latest.values())[:MAX_COOKIES]


def cookie_header(cookies: Iterable[Cookie], url: str) -> str:
    parts, now = urlsplit(url), time.time()
    sent = [
        cookie
        for cookie in cookies
        if (parts.path == cookie.path or parts.path.startswith(cookie.path.removesuffix("/") + "/"))
        and (parts.scheme == "https" or not cookie.secure)
        and (cookie.expires is None or cookie.expires > now)
    ]
    return "; ".join(f"{cookie.name}={cookie.value}" for cookie in sorted(sent, key=lambda cookie: -len(cookie.path)))


def parse_set_cookie(header: str, url: str) -> Cookie | None:
    """By RFC 6265, except that the cookie goes back only to the host that set it, whatever its Domain says."""
    (name, is_pair, value), *rest = (part.partition("=") for part in header.split(";"))
    if not is_pair or not name.strip() or len(header) > MAX_COOKIE_BYTES or not header.isprintable():
        return None
    attributes = {key.strip().lower(): value.strip() for key, _, value in rest}
    parts, path = urlsplit(url), attributes.get("path", "")
    return Cookie(
        domain=parts.hostname or "",
        subdomains=False,
        path=path if path.startswith("/") else parts.path.rpartition("/")[0] or "/",
        secure="secure" in attributes,
        expires=_expiry(attributes),
        name=name.strip(),
        value=value.strip(),
    )


def _expiry(attributes: dict[str, str]) -> int | None:
    try:
        return int(time.time()) + int(attributes["max-age"])
    except (KeyError, ValueError):
        when: int | None = http2time(attributes.get("expires", ""))
        return when
