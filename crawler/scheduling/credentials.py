"""What each host is sent, and which hosts may be private. None of this is ever stored."""

import base64
import re
import ssl
from contextlib import suppress
from pathlib import Path

from crawler.fetching.lease import Access
from crawler.options import CrawlOptions, HostOptions
from crawler.scheduling.scope import host_name
from crawler.web.cookies import is_for, merged
from crawler.web.cookies_txt import Cookie, read_cookies
from crawler.web.urls import host_of
from flow import FlowError

MAX_JARS = 20_000

_LOGOUT = re.compile(r"(?<![a-z])(?:log|sign)[-_]?(?:out|off)(?![a-z])|end[-_]?session", re.IGNORECASE)
_SECRET_HEADER = re.compile(r"auth|cookie|token|key|session", re.IGNORECASE)


class Credentials:
    def __init__(self, options: CrawlOptions, seeds: list[str]) -> None:
        self._options = options
        self._trusted = {host_of(seed) for seed in seeds}
        self._named = set(map(_bare, self._trusted))
        self._plain = {_bare(host_of(seed)) for seed in seeds if seed.startswith("http:")}
        self._files = {
            own.cookies_file: read_cookies(own.cookies_file) for own in options.hosts.values() if own.cookies_file
        }
        self._jars: dict[str, tuple[Cookie, ...]] = {}

    def own(self, host: str) -> HostOptions | None:
        hosts = self._options.hosts
        return hosts.get(host) or hosts.get(host_name(host)) if hosts else None

    def trust_like(self, target: str) -> None:
        """Where a seed has redirected to: a seed also names its host with or without "www.", and on https."""
        if _bare(host_of(target)) in self._named:
            self._trusted.add(host_of(target))

    def access(self, host: str) -> Access:
        trusted, jar = self._options.allow_private or host in self._trusted, self._jars.get(host, ())
        if (own := self.own(host)) is None:
            return Access(host, trusted, {}, jar, logged_in=False, https_only=False)
        headers = {name.title(): value.get_secret_value() for name, value in own.headers.items()}
        if own.login:
            pair = f"{own.login.user.get_secret_value()}:{own.login.password.get_secret_value()}"
            headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        logged_in = _is_login(own)
        https_only = logged_in and _bare(host) in self._named and _bare(host) not in self._plain
        return Access(host, trusted, headers, merged(self._given_cookies(host, own), jar), logged_in, https_only)

    def would_log_out(self, url: str) -> bool:
        own = self.own(host_of(url)) if self._options.hosts else None
        return own is not None and _is_login(own) and bool(_LOGOUT.search(url.split("/", 3)[3]))

    def remember(self, host: str, cookies: list[Cookie]) -> None:
        self._jars[host] = merged(self._jars.pop(host, ()), cookies)
        if len(self._jars) > MAX_JARS:
            del self._jars[next(iter(self._jars))]

    def renew(self, host: str) -> None:
        """Take up the host's cookies.txt if the user has saved it anew."""
        if (own := self.own(host)) and (path := own.cookies_file):
            with suppress(FlowError, OSError):  # it may be half written
                if (cookies := read_cookies(path)) != self._files[path]:
                    self._files[path] = cookies
                    self._jars.pop(host, None)

    def _given_cookies(self, host: str, own: HostOptions) -> list[Cookie]:
        name = host_name(host).strip("[]")
        saved = [cookie for cookie in self._files[own.cookies_file] if is_for(cookie, name)] if own.cookies_file else []
        return saved + [
            Cookie(
                name, subdomains=False, path="/", secure=False, expires=None, name=key, value=value.get_secret_value()
            )
            for key, value in own.cookies.items()
        ]


def read_certificates(path: Path) -> str:
    """The certificates of a PEM file, as text that can go to a worker on any machine."""
    blocks = re.findall(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", path.read_text("ascii", "ignore"))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata="\n".join(blocks))
    except (ssl.SSLError, ValueError, TypeError):
        raise FlowError(f'{path} holds no valid certificate; it should have a "BEGIN CERTIFICATE" block') from None
    return "\n".join(blocks)


def _bare(host: str) -> str:
    return host_name(host).removeprefix("www.")


def _is_login(own: HostOptions) -> bool:
    return bool(own.login or own.cookies or own.cookies_file or any(map(_SECRET_HEADER.search, own.headers)))
