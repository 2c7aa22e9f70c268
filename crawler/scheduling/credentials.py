"""What each host is sent, and which hosts may be private. None of this is ever stored."""

import base64
import re
import ssl
from contextlib import suppress
from pathlib import Path

from pydantic import SecretStr

import flow
from crawler.fetching.lease import Access, FormLogin
from crawler.options import CrawlOptions, HostOptions, Login
from crawler.scheduling.logins import Logins
from crawler.scheduling.scope import host_name
from crawler.web.cookies import CookieJars, is_for, merged
from crawler.web.cookies_txt import Cookie, read_cookies
from crawler.web.urls import host_of, origin_of, registered_domain, typed_url

_LOGOUT = re.compile(r"(?<![a-z])(?:log|sign)[-_]?(?:out|off)(?![a-z])|end[-_]?session", re.IGNORECASE)
_FOR_SCRIPTS = re.compile("[cx]srf", re.IGNORECASE)
"""Of the cookies that a spec gives, only those that guard against forged requests are shown to scripts."""
_SECRET_HEADER = re.compile(r"auth|cookie|token|key|session", re.IGNORECASE)


class Credentials:
    def __init__(self, options: CrawlOptions, seeds: list[str]) -> None:
        self._options = options
        self._trusted = {host_of(seed) for seed in seeds}
        self._named = set(map(_bare, self._trusted))
        self._secrets: dict[str, dict[str, str]] = {}
        self._schemes: dict[str, str] = {}
        """How the user has named each host: "http" if by any seed so, and otherwise as its first row of input does."""
        for seed in sorted(seeds, key=lambda seed: seed.startswith("https")) if options.hosts else ():
            self.note_root(seed)
        self._files = {
            own.cookies_file: read_cookies(own.cookies_file) for own in options.hosts.values() if own.cookies_file
        }
        self._jars = CookieJars()
        self.logins = Logins()
        for name, own in options.hosts.items():
            url = own.login and own.login.url and _login_url(own.login.url, f"http://{name}")
            if url and host_name(host_of(url)) != host_name(name):
                raise flow.FlowError(
                    f'the login of "{name}" has its url on another host, which would be sent the password; '
                    "for a login through another site, give `cookies` from a browser"
                )

    def own(self, host: str) -> HostOptions | None:
        hosts = self._options.hosts
        return hosts.get(host) or hosts.get(host_name(host)) if hosts else None

    def note_root(self, url: str) -> None:
        """A row of input, or where a seed has redirected to. A seed also names its host with or without "www."."""
        host = host_of(url)
        if _bare(host) in self._named:
            self._trusted.add(host)
        for name in (_bare(host), registered_domain(host)) if self._options.hosts else ():
            self._schemes.setdefault(name, url.partition(":")[0])

    def without_secrets(self, url: str, remembers: bool = True) -> str:
        """A URL that the user gave, with `${NAME}` for each secret in it. Its origin alone will be sent the values."""
        if not (secrets := flow.secrets_in(url)):
            return url
        origin = origin_of(url)
        rest = url.removeprefix(origin)
        for name, value in secrets.items():
            value = value.removeprefix(f"{origin}/")  # a variable may hold the whole URL
            if value and value in rest:
                rest = rest.replace(value, name)
                for scheme in {url.partition(":")[0], "https"} if remembers else ():
                    self._secrets.setdefault(f"{scheme}://{host_of(url).removeprefix('www.')}", {})[name] = value
        return typed_url(origin + rest) + "".join(rest.partition("#")[1:])

    def access(self, origin: str) -> Access:
        host = host_of(origin)
        access = Access(origin, self._options.allow_private or host in self._trusted, self._jars.for_host(host))
        if self._secrets:
            access.secrets = self._secrets.get(origin.replace("://www.", "://"), {})
        if (own := self.own(host)) is None:
            return access
        access.logged_in = _is_login(own)
        if access.logged_in and origin.startswith("http:") and not self._is_named_as_plain(host):
            access.cookies = ()
            return access
        access.cookies = merged(self._given_cookies(host, own), access.cookies)
        access.headers = {name.title(): value.get_secret_value() for name, value in own.headers.items()}
        if own.login and own.login.url:
            access.login = _form_login(own.login, origin)
        elif own.login:
            pair = f"{_revealed(own.login.user)}:{_revealed(own.login.password)}"
            access.headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
        return access

    def would_log_out(self, url: str) -> bool:
        """It is a logout link or the login page, on a host with a login."""
        own = self.own(host_of(url)) if self._options.hosts else None
        if own is None or not _is_login(own):
            return False
        form = _form_login(own.login, origin_of(url)) if own.login and own.login.url else None
        return bool(_LOGOUT.search(url.split("/", 3)[3]) or (form and form.is_at(url)))

    def remember(self, host: str, cookies: list[Cookie]) -> None:
        """What a host with a login sets may be its session, which no other host is sent."""
        own = self.own(host)
        self._jars.remember(host, cookies, may_share=own is None or not _is_login(own))

    def renew(self, host: str) -> None:
        """Take up the host's cookies.txt if the user has saved it anew."""
        if (own := self.own(host)) and (path := own.cookies_file):
            with suppress(flow.FlowError, OSError):  # it may be half written
                if (cookies := read_cookies(path)) != self._files[path]:
                    self._files[path] = cookies
                    self._jars.forget(host)

    def _is_named_as_plain(self, host: str) -> bool:
        return (self._schemes.get(_bare(host)) or self._schemes.get(registered_domain(host))) == "http"

    def _given_cookies(self, host: str, own: HostOptions) -> list[Cookie]:
        name = host_name(host).strip("[]")
        saved = [cookie for cookie in self._files[own.cookies_file] if is_for(cookie, name)] if own.cookies_file else []
        return saved + [
            Cookie(
                name,
                subdomains=False,
                path="/",
                secure=False,
                expires=None,
                name=key,
                value=value.get_secret_value(),
                http_only=not _FOR_SCRIPTS.search(key),
            )
            for key, value in own.cookies.items()
        ]


def read_certificates(path: Path) -> str:
    """The certificates of a PEM file, as text that can go to a worker on any machine."""
    blocks = re.findall(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", path.read_text("ascii", "ignore"))
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata="\n".join(blocks))
    except (ssl.SSLError, ValueError, TypeError):
        raise flow.FlowError(f'{path} holds no valid certificate; it should have a "BEGIN CERTIFICATE" block') from None
    return "\n".join(blocks)


def _form_login(login: Login, origin: str) -> FormLogin | None:
    """None if the form is at another of the host's origins, such as its https one."""
    url = _login_url(login.url or "", origin)
    fields = {name: value.get_secret_value() for name, value in login.fields.items()}
    user = login.user.get_secret_value() if login.user else None
    is_upgraded = url.replace("http://", "https://", 1).startswith(f"{origin}/")
    if not (url.startswith(f"{origin}/") or is_upgraded):
        return None
    return FormLogin(origin + url.removeprefix(origin_of(url)), user, _revealed(login.password), fields)


def _login_url(text: str, origin: str) -> str:
    try:
        return typed_url(text if "://" in text else f"{origin}/{text.lstrip('/')}")
    except ValueError as error:
        raise flow.FlowError(f"the login's url is wrong: {error}") from None


def _revealed(secret: SecretStr | None) -> str:
    return secret.get_secret_value() if secret else ""


def _bare(host: str) -> str:
    return host_name(host).removeprefix("www.")


def _is_login(own: HostOptions) -> bool:
    return bool(own.login or own.cookies or own.cookies_file or any(map(_SECRET_HEADER.search, own.headers)))
