"""What a worker does with a lease. It remembers nothing but connections and parsed rules, and reads no file."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from urllib.parse import quote

import aiohttp

from crawler.fetching import client
from crawler.fetching.faults import NETWORK_ERRORS, error_miss, logged_out, status_miss
from crawler.fetching.lease import Document, Lease, Miss, Report, Request, Role, Rules, Verdict, Visit
from crawler.parsing import sitemaps
from crawler.parsing.documents import (
    Answer,
    is_worth_reading,
    read_document,
    redirect,
    stored_headers,
    unreadable,
    wrong_type,
)
from crawler.parsing.page import is_page
from crawler.parsing.summary import Summary
from crawler.web import robots
from crawler.web.bodies import ACCEPTED_ENCODINGS, TooLarge, read_body
from crawler.web.cookies import cookie_header, merged, parse_set_cookie
from crawler.web.cookies_txt import Cookie
from crawler.web.urls import host_of, resolve
from flow import format_size

MAX_ROBOTS_REDIRECTS = 5

_BYTES_IN_A_LEASE = 1_000_000
_REDIRECTS = (301, 302, 303, 307, 308)
_ACCEPT = "text/html,application/xhtml+xml,text/plain;q=0.9,*/*;q=0.5"
_LOGIN_PAGE = re.compile(r"[/._-](?:log[-_]?(?:in|on)|sign[-_]?in|sso|oauth2?)(?:[/.]|$)", re.IGNORECASE)
_NO_RULES = Rules(b"", None, [])

Reader = Callable[[aiohttp.ClientResponse, Visit], Awaitable[Document | Miss | Rules | Answer]]


async def fetch(lease: Lease) -> Report:
    fetcher = _Fetcher(lease)
    visits = [await fetcher.visit_robots()] if lease.robots is None else await fetcher.visit_pages(lease.robots)
    return Report(visits, fetcher.new_cookies)


class _Fetcher:
    def __init__(self, lease: Lease) -> None:
        self.new_cookies: list[Cookie] = []
        self._lease = lease
        self._settings = lease.settings
        self._access = lease.access
        self._next_request = 0.0
        self._unread: list[tuple[Visit, Answer]] = []

    async def visit_pages(self, rules: bytes) -> list[Visit]:
        """Stops early at a fault, so that the driver can slow down, and when the lease's time or room is used up."""
        visits, size, deadline = [], 0, time.monotonic() + self._lease.seconds
        for request in self._lease.requests:
            if rules and not _robots(rules, self._settings.user_agent).allows(request.url):
                visits.append(Visit(Miss(Verdict.GONE, "robots.txt forbids it", "robots"), time.time()))
                continue
            if max(self._next_request, time.monotonic()) > deadline and self._next_request:
                break
            visit = await self._visit(request, partial(self._read_page, request))
            visits.append(visit)
            size += visit.size
            if size > _BYTES_IN_A_LEASE or _is_fault(visit.result):
                break
        # Parsed together, pages find the parser in the processor's cache, and use up no request's time.
        for visit, answer in self._unread:
            visit.result = read_document(answer, self._settings.recipe)
        return visits

    async def visit_robots(self) -> Visit:
        scheme = self._lease.requests[0].url.partition(":")[0]
        url = f"{scheme}://{self._access.host}/robots.txt"
        for hop in range(MAX_ROBOTS_REDIRECTS + 1):
            visit = await self._visit(Request(url, Role.LINK), partial(self._read_robots, url))
            if hop and isinstance(visit.result, Miss) and visit.result.skip == "address":
                break
            if not (isinstance(visit.result, Document) and visit.result.target):
                return visit
            url = visit.result.target
        return replace(visit, result=_NO_RULES)

    async def _visit(self, request: Request, read: Reader) -> Visit:
        if (wait := self._next_request - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        settings, started = self._settings, time.monotonic()
        visit = Visit(_NO_RULES, time.time())
        # Only a redirected robots.txt is on another host.
        is_own = host_of(request.url) == self._access.host
        trusted = self._access.trusted if is_own else settings.allow_private
        try:
            async with asyncio.timeout(settings.timeout):
                headers = self._headers(request, is_own)
                async with await client.get(request.url, headers, settings, trusted, self._lease.gap > 0) as response:
                    visit.status, visit.latency = response.status, time.monotonic() - started
                    if is_own and "Set-Cookie" in response.headers:
                        self._keep_cookies(response, request.url)
                    result = await read(response, visit)
            if isinstance(result, Answer):
                self._unread.append((visit, result))
            else:
                visit.result = result
        except NETWORK_ERRORS as error:
            visit.result = error_miss(error, settings.timeout, has_answered=visit.status is not None)
        except Exception as error:
            visit.result = unreadable(error)
        visit.latency = visit.latency or time.monotonic() - started
        self._next_request = time.monotonic() + self._lease.gap
        return visit

    def _headers(self, request: Request, is_own: bool) -> dict[str, str]:
        headers = {"User-Agent": self._settings.user_agent, "Accept": _ACCEPT, "Accept-Encoding": ACCEPTED_ENCODINGS}
        if request.etag:
            headers["If-None-Match"] = request.etag
        if request.modified:
            headers["If-Modified-Since"] = request.modified
        if is_own and (request.url.startswith("https:") or not self._access.https_only):
            headers |= self._access.headers
            cookies = self._access.cookies
            if cookies and (cookie := cookie_header(cookies, request.url)):
                headers["Cookie"] = "; ".join(filter(None, [headers.get("Cookie"), cookie]))
        return headers

    def _keep_cookies(self, response: aiohttp.ClientResponse, url: str) -> None:
        cookies = [cookie for line in response.headers.getall("Set-Cookie") if (cookie := parse_set_cookie(line, url))]
        self.new_cookies += cookies
        self._access = replace(self._access, cookies=merged(self._access.cookies, cookies))

    async def _read_page(
        self, request: Request, response: aiohttp.ClientResponse, visit: Visit
    ) -> Document | Miss | Answer:
        status = response.status
        content_type = response.headers.get("Content-Type", "").encode("ascii", "ignore").decode() or None
        if status == 304 and (request.etag or request.modified):
            return Miss(Verdict.UNCHANGED)
        if status in _REDIRECTS:
            return self._unless_to_login(request.url, _read_redirect(request.url, response))
        if not 200 <= status <= 203:
            return status_miss(response, self._access.logged_in)
        if not is_worth_reading(content_type, request.role):
            return wrong_type(content_type)
        limit = self._settings.max_size if is_page(content_type) else sitemaps.MAX_BYTES
        try:
            body = await read_body(response, limit)
        except TooLarge:
            mend = "; raise max_size to fetch it" if is_page(content_type) else ""
            return Miss(Verdict.FAILED, f"its body is larger than {format_size(limit)}{mend}", "size")
        visit.size = len(body)
        head = Summary(status, [], headers=stored_headers(response.raw_headers, len(body)), content_type=content_type)
        return Answer(request, body, head, _validator(response, "ETag"), _validator(response, "Last-Modified"))

    def _unless_to_login(self, url: str, result: Document | Miss) -> Document | Miss:
        if self._access.logged_in and isinstance(result, Document) and _is_login(result.target) and not _is_login(url):
            return logged_out("it redirects to a login page")
        return result

    async def _read_robots(self, url: str, response: aiohttp.ClientResponse, visit: Visit) -> Document | Miss | Rules:
        if response.status in _REDIRECTS:
            result = _read_redirect(url, response)
            return result if isinstance(result, Document) else _NO_RULES
        if response.status >= 500 or response.status == 429:
            return status_miss(response, logged_in=False)
        if response.status >= 300:
            return _NO_RULES
        body = (await read_body(response, robots.MAX_BYTES, cut=True))[: robots.MAX_BYTES + 1]
        rules = _robots(body, self._settings.user_agent)
        listed = (_resolved(url, sitemap) for sitemap in rules.sitemaps)
        return Rules(body, rules.delay, [sitemap for sitemap in listed if sitemap])


_robots = lru_cache(maxsize=512)(robots.Robots)


def _read_redirect(url: str, response: aiohttp.ClientResponse) -> Document | Miss:
    """Bytes that are not ASCII are escaped as they came, whatever their encoding."""
    raw = next((value for name, value in response.raw_headers if name.lower() == b"location"), None)
    if raw is not None and (target := _resolved(url, quote(raw, safe=bytes(range(0x20, 0x7F))))):
        return redirect(response.status, target)
    return Miss(Verdict.FAILED, f"HTTP {response.status} without a Location that is an http or https URL", "redirect")


def _resolved(base: str, href: str) -> str | None:
    with suppress(ValueError):
        return resolve(base, href)
    return None


def _validator(response: aiohttp.ClientResponse, name: str) -> str | None:
    value = response.headers.get(name)
    return value if value and len(value) < 1000 and value.isprintable() else None


def _is_login(url: str | None) -> bool:
    return bool(url and _LOGIN_PAGE.search(url.partition("?")[0]))


def _is_fault(result: Document | Miss | Rules) -> bool:
    return isinstance(result, Miss) and result.verdict.is_passing
