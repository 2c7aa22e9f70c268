"""What a page in the browser asks for. flow fetches it, so the address guard, robots.txt and the pace all hold."""

import asyncio
import re
from collections import OrderedDict
from collections.abc import Callable

from ada_url import join_url
from playwright.async_api import Request, Route

from crawler import clock
from crawler.fetching.client import REDIRECTS, Client, location, resolved
from crawler.fetching.faults import logged_out, status_failure
from crawler.fetching.fetcher import Answer, Failure, Fault
from crawler.fetching.lease import Visit
from crawler.fetching.login import redirect_target
from crawler.web.urls import host_of, registered_domain

_DATA = ("xhr", "fetch")
_CODE = ("script", "stylesheet")
_MOST_REDIRECTS = 8
_MOST_REQUESTS = 500
_WAITS_FOR_NEWS = re.compile(r"[?&]transport=(?:long)?polling|/xhr_streaming\b|/long-?poll", re.IGNORECASE)
_SECONDS_FOR_OTHERS = 10
"""Another site's part, such as a chat box that waits for messages, must not hold the page up."""
_KEPT_BYTES, _KEPT_SECONDS = 64_000_000, 600
_CACHE_BUSTER = re.compile(r"(?<=[?&=])(?:\d{13}|0\.\d{8,})(?=&|$)")
_NOT_SENT = frozenset({"host", "content-length", "connection", "accept-encoding", "user-agent", "cookie"})
_NOT_PASSED_ON = frozenset({"content-encoding", "transfer-encoding", "content-length", "refresh", "link"})


class _KeptCode:
    """Scripts and style sheets, which a site's pages share. Interception turns the browser's own cache off."""

    def __init__(self) -> None:
        self._answers: OrderedDict[tuple[str, str, str], tuple[Answer, float]] = OrderedDict()
        self._size = 0

    def get(self, key: tuple[str, str, str]) -> Answer | None:
        answer, at = self._answers.get(key, (None, 0.0))
        return answer if clock.now() - at < _KEPT_SECONDS else None

    def put(self, key: tuple[str, str, str], answer: Answer) -> None:
        old = self._answers.pop(key, None)
        self._answers[key] = answer, clock.now()
        self._size += len(answer.body) - (len(old[0].body) if old else 0)
        while self._size > _KEPT_BYTES:
            self._size -= len(self._answers.popitem(last=False)[1][0].body)


_kept = _KeptCode()


class Subrequests:
    """For one page, whose own answer is already here."""

    def __init__(self, client: Client, url: str, page: Answer, visit: Visit, on_wait: Callable[[float], None]) -> None:
        self.has_fetched = False
        """The page has asked for data, and got some."""
        self.moved_to: str | None = None
        """Where a script has sent the visitor."""
        self.failure: Failure | None = None
        """Why the page may lack a part: its own site has failed to give a script or data."""
        self._client = client
        self._url = url
        self._page: Answer | None = page
        self._visit = visit
        self._on_wait = on_wait
        self._one_at_a_time = asyncio.Lock()
        self._count = 0
        self._answered: dict[tuple[str, bytes | None], tuple[Answer, bool]] = {}
        """The last answer to each request, and whether the one before was the same."""

    async def answer(self, route: Route) -> None:
        request, kind = route.request, route.request.resource_type
        self._count += 1
        if kind == "document":
            await self._navigate(route)
        elif kind == "stylesheet" and not self._client.settings.rendering.scroll:
            await route.fulfill(content_type="text/css", body="")  # only scrolling depends on the layout
        elif self._count > _MOST_REQUESTS or not _is_worth_making(request):
            await route.abort()
        else:
            try:
                async with asyncio.timeout(None if self._is_of_site(request) else _SECONDS_FOR_OTHERS):
                    answer = await self._fetch(request)
                await _fulfill(route, answer)
            except TimeoutError:
                await route.abort()
            except Failure as failure:
                self._note(request, failure)
                await route.abort()

    async def _navigate(self, route: Route) -> None:
        """A frame's page is a link like any other, and so is where a script goes on to."""
        if page := self._page:
            self._page = None
            await _fulfill(route, page)
            return
        if route.request.method == "GET" and _is_of_main_frame(route.request):
            self.moved_to = route.request.url
        await route.abort("aborted")

    async def _fetch(self, request: Request) -> Answer:
        key = self._client.settings.run, self._client.access.origin, request.url
        is_code = request.resource_type in _CODE
        if is_code and (kept := _kept.get(key)):
            return kept
        url, method, body = request.url.partition("#")[0], request.method, request.post_data_buffer
        headers = {name.title(): value for name, value in request.headers.items() if name not in _NOT_SENT}
        for _ in range(_MOST_REDIRECTS):
            answer = await self._ask(url, headers, method, body)
            if answer.status not in REDIRECTS or not resolved(url, moved := location(answer)):
                break
            if not is_code and self._client.is_own(url):
                redirect_target(self._client.access, url, answer)  # raises if the session has ended
            url = join_url(url, moved or "").partition("#")[0]
            method, body = (method, body) if answer.status in (307, 308) else ("GET", None)
            headers.pop("Authorization", None)
        if answer.status in (408, 429) or answer.status >= 500 or (answer.status == 401 and not is_code):
            self._note(request, status_failure(answer, self._client.access.logged_in))
        elif answer.status == 403 and not is_code and self._client.access.login and not self._client.has_just_logged_in:
            self._note(request, logged_out("HTTP 403 Forbidden"))
        elif is_code:
            _kept.put(key, answer)
        self.has_fetched |= not is_code and answer.status == 200
        return answer

    async def _ask(self, url: str, headers: dict[str, str], method: str, body: bytes | None) -> Answer:
        client, aside = self._client, Visit(self._visit.result, 0.0)
        if "@" in url.split("/", 3)[2]:
            raise Failure(Fault.FINAL, "its URL holds a password")
        try:
            if not client.is_own(url):
                return await client.ask(url, aside, lambda _: client.settings.max_size, headers, method, body)
            client.check_robots(url)
            async with self._one_at_a_time:
                key, wait = (_without_cache_buster(url), body), max(0.0, client.next_request - clock.now())
                last, is_steady = self._answered.get(key, (None, False))
                # A page that polls faster than its host may be asked would never be without a request under way.
                if last and last.status == 200 and wait and is_steady:
                    return last
                self._on_wait(wait)
                answer = await client.ask(url, aside, lambda _: client.settings.max_size, headers, method, body)
                may_be_feed = bool(client.settings.rendering.scroll)
                self._answered[key] = answer, last is not None and (last.body == answer.body or not may_be_feed)
                return answer
        finally:
            self._visit.requests += aside.requests

    def _note(self, request: Request, failure: Failure) -> None:
        if failure.fault.may_pass and self._is_needed(request, failure):
            path = request.url.removeprefix(self._client.access.origin).partition("?")[0][:200]
            reason = f"it needs {path}, which failed: {failure.reason}"
            self.failure = self.failure or Failure(failure.fault, reason, failure.label, failure.retry_after)

    def _is_needed(self, request: Request, failure: Failure) -> bool:
        """A site's data often comes from another of its hosts, such as "api.", which has no part in the login."""
        if self._client.is_own(request.url):
            return request.resource_type != "stylesheet"
        is_fault_of_server = failure.fault is not Fault.LOGGED_OUT and failure.label == "status"
        return self._is_of_site(request) and is_fault_of_server and request.resource_type in _DATA

    def _is_of_site(self, request: Request) -> bool:
        return registered_domain(host_of(request.url)) == registered_domain(host_of(self._url))


async def _fulfill(route: Route, answer: Answer) -> None:
    names = dict.fromkeys(name.lower() for name, value in answer.headers if name.isascii() and value.isascii())
    headers = {
        name: ("\n" if name == "set-cookie" else ", ").join(answer.all_headers(name))
        for name in names
        if name not in _NOT_PASSED_ON
    }
    await route.fulfill(status=answer.status, headers=headers, body=answer.body)


def _without_cache_buster(url: str) -> str:
    """That is a random fraction, or the present time in milliseconds. An earlier time may be a cursor."""

    def kept(number: re.Match[str]) -> str:
        return "" if "." in number[0] or abs(int(number[0]) / 1000 - clock.now()) < 60 else number[0]

    return _CACHE_BUSTER.sub(kept, url)


def _is_worth_making(request: Request) -> bool:
    is_http = bool(resolved(request.url, request.url))
    return request.resource_type in (*_DATA, *_CODE) and is_http and not _WAITS_FOR_NEWS.search(request.url)


def _is_of_main_frame(request: Request) -> bool:
    return request.frame.parent_frame is None
