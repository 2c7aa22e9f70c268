"""What a worker does with a lease. It remembers nothing but its fetchers and parsed rules, and reads no file."""

import asyncio
import re
from contextlib import suppress
from functools import lru_cache, partial
from importlib.metadata import entry_points
from urllib.parse import quote

from ada_url import join_url

from crawler import clock
from crawler.fetching import reading, secrets
from crawler.fetching.faults import logged_out, status_failure, timed_out, too_large, unreadable
from crawler.fetching.fetcher import Answer, Failure, Fault, Fetcher, Request, StaleConnection
from crawler.fetching.lease import CrawlSettings, Lease, Report, RobotsFile, Target, Unchanged, Visit
from crawler.fetching.likeness import steady
from crawler.fetching.resource import Kind, Resource, decompress, redirect
from crawler.parsing import media_type, sitemaps
from crawler.web import robots
from crawler.web.bodies import ACCEPTED_ENCODINGS, TooLarge
from crawler.web.cookies import cookie_header, merged, parse_set_cookie
from crawler.web.cookies_txt import Cookie
from crawler.web.urls import host_of, resolve, without_session

MAX_ROBOTS_REDIRECTS = 5

_MOST_RESPELLINGS = 3
_BYTES_IN_A_LEASE = 1_000_000
_WHOLE = (200, 201, 203)
_REDIRECTS = (301, 302, 303, 307, 308)
_LOGIN_PAGE = re.compile(r"[/._-](?:log[-_]?(?:in|on)|sign[-_]?in|sso|oauth2?)(?:[/.]|$)", re.IGNORECASE)
_NO_ROBOTS = RobotsFile(b"", None, [])
_FORBIDDEN = Failure(Fault.GONE, "robots.txt forbids it", "robots")

_fetchers: dict[tuple[asyncio.AbstractEventLoop, str], tuple[Fetcher, asyncio.Task[None]]] = {}
_robots = lru_cache(maxsize=4096)(robots.Robots)


async def visit(settings: CrawlSettings, lease: Lease) -> Report:
    visitor = _Visitor(settings, lease)
    visits = [await visitor.visit_robots()] if lease.robots is None else await visitor.visit_targets()
    return Report(visits, visitor.new_cookies)


def _fetcher_for(settings: CrawlSettings) -> Fetcher:
    key = asyncio.get_running_loop(), settings.run

    async def close_with_the_loop() -> None:
        try:
            await asyncio.Event().wait()
        finally:
            await _fetchers.pop(key)[0].close()

    if key not in _fetchers:
        fetcher = entry_points(group="flow.fetchers")[settings.fetcher].load()(settings.fetching)
        _fetchers[key] = fetcher, asyncio.create_task(close_with_the_loop())
    return _fetchers[key][0]


class _Visitor:
    def __init__(self, settings: CrawlSettings, lease: Lease) -> None:
        self.new_cookies: list[Cookie] = []
        self._settings = settings
        self._fetcher = _fetcher_for(settings)
        self._lease = lease
        self._access = lease.access
        self._cookies = lease.access.cookies
        self._accept = reading.accept_header(settings.recipe.types)
        self._next_request = 0.0

    async def visit_targets(self) -> list[Visit]:
        """Stops early at a fault, so that the driver can slow down, and when the lease's time or room is used up."""
        visits, size, deadline = [], 0, clock.now() + self._lease.seconds
        unread: list[tuple[Visit, Target, Answer]] = []
        for target in self._lease.targets:
            if self._next_request and max(self._next_request, clock.now()) > deadline:
                break
            visits.append(visit := Visit(_FORBIDDEN, clock.now()))
            try:
                result = await (self._visit_twins if target.twin else self._follow)(target, visit)
                if isinstance(result, Answer):
                    unread.append((visit, target, result))
                else:
                    visit.result = result
            except Failure as failure:
                visit.result = failure
                if failure.fault.may_pass:
                    break
            if (size := size + visit.size) > _BYTES_IN_A_LEASE:
                break
        # Read one after another, pages find the parser in the processor's cache.
        for visit, target, answer in unread:
            try:
                visit.result = await self._read(target, answer, visit)
            except Failure as failure:
                visit.result = failure
        return visits

    async def visit_robots(self) -> Visit:
        visit, url = Visit(_NO_ROBOTS, clock.now()), f"{self._access.origin}/robots.txt"
        try:
            for _ in range(MAX_ROBOTS_REDIRECTS + 1):
                answer = await self._ask(url, None, visit)
                if answer.status not in _REDIRECTS:
                    visit.result = self._read_robots(url, answer)
                    break
                if not (url := _resolved(url, _location(answer))):
                    break
        except Failure as failure:
            if failure.label != "address" or visit.requests == 1:
                visit.result = failure
        return visit

    async def _visit_twins(self, target: Target, visit: Visit) -> Resource | Unchanged:
        result = await self._read_target(target, visit)
        if not (target.twin and isinstance(result, Resource) and result.kind is Kind.PAGE):
            return result
        return redirect(200, target.twin) if await self._is_twin_alike(target.twin, result, visit) else result

    async def _is_twin_alike(self, twin: str, page: Resource, visit: Visit) -> bool:
        aside = Visit(_FORBIDDEN, visit.at)
        try:
            other = await self._read_target(Target(twin), aside)
        except Failure as failure:
            if failure.fault.may_pass:
                raise
            return False
        finally:
            visit.requests += aside.requests
        return isinstance(other, Resource) and other.kind is Kind.PAGE and _content(page) == _content(other)

    async def _read_target(self, target: Target, visit: Visit) -> Resource | Unchanged:
        result = await self._follow(target, visit)
        return await self._read(target, result, visit) if isinstance(result, Answer) else result

    async def _read(self, target: Target, answer: Answer, visit: Visit) -> Resource:
        if reading.is_slow_to_read(answer, visit.content_type):
            return await asyncio.to_thread(reading.read_answer, target, answer, self._settings)
        return reading.read_answer(target, answer, self._settings)

    async def _follow(self, target: Target, visit: Visit) -> Answer | Resource | Unchanged:
        """A redirect that only adds what the crawl leaves out of its URLs is followed here, or it would be a loop."""
        url = target.url
        for _ in range(_MOST_RESPELLINGS + 1):
            if self._lease.robots and not _robots(self._lease.robots, self._settings.fetching.user_agent).allows(url):
                raise Failure(*_FORBIDDEN.args)
            answer = await self._ask(url, target, visit)
            if answer.status in _WHOLE:
                return answer
            if answer.status == 304 and (target.etag or target.modified):
                return reading.unchanged(answer)
            if answer.status not in _REDIRECTS:
                raise status_failure(answer, self._access.logged_in)
            if not (moved := _resolved(url, location := _location(answer))):
                reason = f"HTTP {answer.status} without a Location that is an http or https URL"
                raise Failure(Fault.FINAL, reason, "redirect")
            if self._access.logged_in and _is_login(moved) and not _is_login(target.url):
                raise logged_out("it redirects to a login page")
            spelled = join_url(url, location or "").partition("#")[0]
            if target.url not in (moved, without_session(moved)) or spelled == url or "@" in host_of(spelled):
                break
            url = spelled
        return redirect(answer.status, moved)

    async def _ask(self, url: str, target: Target | None, visit: Visit) -> Answer:
        """One request, at the host's pace. Without a target it is for a robots.txt. Raises `Failure`."""
        try:
            return await self._ask_once(url, target, visit)
        except StaleConnection:
            visit.requests -= 1
            return await self._ask_once(url, target, visit)

    async def _ask_once(self, url: str, target: Target | None, visit: Visit) -> Answer:
        if (wait := self._next_request - clock.now()) > 0:
            await clock.sleep(wait)
        access, fetching = self._access, self._settings.fetching
        # Only a redirected robots.txt is at another origin.
        is_own = url.startswith(f"{access.origin}/")
        visit.at, visit.status, visit.requests = clock.now(), None, visit.requests + 1
        request = Request(
            secrets.revealed(url, access.secrets) if is_own else url,
            self._headers(url, target, is_own),
            partial(self._take_headers, url, target, visit),
            access.may_be_private if is_own or host_of(url) == host_of(access.origin) else fetching.allow_private,
            is_paced=self._lease.gap > 0,
            is_for_rules=target is None,
        )
        try:
            async with asyncio.timeout(fetching.timeout):
                answer = await self._fetcher.fetch(request)
            if visit.status is None and 0 < request.body_limit(answer) < len(answer.body) and target:
                raise TooLarge
        except TimeoutError:
            raise timed_out(fetching.timeout, has_answered=visit.status is not None) from None
        except TooLarge:
            limit = self._limit(url, visit.content_type)
            raise too_large(limit, is_own_limit=limit == self._settings.max_size) from None
        except Failure:
            raise
        except Exception as error:
            raise unreadable(error) from None
        finally:
            self._next_request = clock.now() + self._lease.gap
        visit.size += len(answer.body)
        return secrets.hidden(answer, access.secrets) if access.secrets else answer

    def _headers(self, url: str, target: Target | None, is_own: bool) -> dict[str, str]:
        agent = self._settings.fetching.user_agent
        headers = {"User-Agent": agent, "Accept": self._accept, "Accept-Encoding": ACCEPTED_ENCODINGS}
        if target and target.etag:
            headers["If-None-Match"] = target.etag
        if target and target.modified:
            headers["If-Modified-Since"] = target.modified
        if is_own:
            headers |= self._access.headers
            if self._cookies and (cookie := cookie_header(self._cookies, url)):
                headers["Cookie"] = "; ".join(filter(None, [headers.get("Cookie"), cookie]))
        return headers

    def _take_headers(self, url: str, target: Target | None, visit: Visit, answer: Answer) -> int:
        """Note what they say, and return how much of the body to read."""
        visit.status, visit.latency = answer.status, clock.now() - visit.at
        visit.content_type = content_type = reading.content_type_of(answer)
        if answer.header("set-cookie") and url.startswith(f"{self._access.origin}/"):
            lines = answer.all_headers("set-cookie")
            cookies = [cookie for line in lines if (cookie := parse_set_cookie(line, url))]
            self.new_cookies += cookies
            self._cookies = merged(self._cookies, cookies)
        if target is None:
            return robots.MAX_BYTES if answer.status < 300 else 0
        if answer.status not in _WHOLE:
            return 0
        is_wanted = reading.may_be_wanted(content_type, url, self._settings.recipe.types)
        if not is_wanted and not reading.may_be_listing(content_type, target.role):
            raise reading.wrong_type(media_type(content_type))
        return self._limit(url, content_type)

    def _limit(self, url: str, content_type: str | None) -> int:
        is_wanted = reading.may_be_wanted(content_type, url, self._settings.recipe.types)
        return self._settings.max_size if is_wanted else sitemaps.MAX_BYTES

    def _read_robots(self, url: str, answer: Answer) -> RobotsFile:
        """A 407 is a proxy's own answer, and a 202 a challenge: neither tells whether the site has rules."""
        if answer.status >= 500 or answer.status in (202, 407, 408, 429):
            raise status_failure(answer, logged_in=False)
        if answer.status >= 300:
            return _NO_ROBOTS
        body = answer.body[: robots.MAX_BYTES + 1]
        rules = _robots(body, self._settings.fetching.user_agent)
        listed = (_resolved(url, sitemap) for sitemap in rules.sitemaps)
        return RobotsFile(body, rules.delay, [sitemap for sitemap in listed if sitemap])


def _location(answer: Answer) -> str | None:
    """Bytes that are not ASCII are escaped as they came, whatever their encoding."""
    value = answer.header("location")
    return value and quote(value.encode(errors="surrogateescape"), safe=bytes(range(0x20, 0x7F)))


def _resolved(base: str, href: str | None) -> str:
    """Empty if it is no http or https URL."""
    with suppress(ValueError):
        return (href is not None and resolve(base, href)) or ""
    return ""


def _is_login(url: str) -> bool:
    return bool(_LOGIN_PAGE.search(url.partition("?")[0]))


def _content(page: Resource) -> tuple[object, ...]:
    """A page without text can only be told from another by its markup."""
    return (page.title, steady(page.text)) if page.text else (steady(decompress(page.body)),)
