"""From a page's plain answer to the one that its scripts make of it."""

import asyncio
from typing import NamedTuple

from playwright.async_api import Error

from crawler.fetching.client import Client
from crawler.fetching.faults import too_large
from crawler.fetching.fetcher import Answer, Failure, Fault
from crawler.fetching.lease import Rendering, Visit
from crawler.fetching.rendering.browser import Tab, chromium_for
from crawler.fetching.rendering.subrequests import Subrequests
from flow import format_duration

_RESTLESS_AFTER = 5.0
"""A page that keeps changing with no request under way, as one with a clock does, is taken after so many seconds."""
_NO_LONGER_TRUE = frozenset({"content-type", "etag", "last-modified"})
"""A 304 for a page's source would say nothing of the data that its scripts fetch."""


class Rendered(NamedTuple):
    answer: Answer
    """A redirect, if a script has sent the visitor elsewhere."""
    has_fetched: bool


async def render(client: Client, url: str, plain: Answer, visit: Visit, is_last_try: bool) -> Rendered:
    """Raises `Failure`. On its last try, a page is taken even if a request of its own has failed."""
    settings, loop = client.settings, asyncio.get_running_loop()
    limit = asyncio.timeout(None)

    def allow_for(seconds: float) -> None:
        """The time limit is for the page. Waiting out the host's delay does not count."""
        if (when := limit.when()) is not None and not limit.expired() and not is_over:
            limit.reschedule(when + seconds)

    is_over, requests = False, Subrequests(client, url, plain, visit, allow_for)
    try:
        async with chromium_for(settings.fetching.user_agent).tab(client.access.origin) as tab:
            try:
                async with limit:
                    limit.reschedule(loop.time() + settings.fetching.timeout)
                    html = await _load(tab, url, client, requests)
            finally:
                is_over = True
    except TimeoutError:
        awaited = settings.rendering.wait_for
        what = f'show wait_for = "{awaited}"' if awaited else "settle"
        reason = f"it did not {what} in the browser within the timeout of {format_duration(settings.fetching.timeout)}"
        raise requests.failure or Failure(Fault.BROKEN, reason, "time") from None
    except Error as error:
        cause = error.message.partition("\n")[0].partition(" at http")[0][:150]
        raise Failure(Fault.BROKEN, f"the browser failed on it ({cause})", "browser") from None
    if requests.failure and not (is_last_try and requests.failure.fault is not Fault.LOGGED_OUT):
        raise requests.failure
    if requests.moved_to and requests.moved_to != url.partition("#")[0]:
        return Rendered(Answer(302, [("Location", requests.moved_to)]), requests.has_fetched)
    if len(body := html.encode(errors="replace")) > settings.max_size:
        raise too_large(settings.max_size, is_own_limit=True)
    headers = [(name, value) for name, value in plain.headers if name.lower() not in _NO_LONGER_TRUE]
    answer = Answer(plain.status, [("Content-Type", "text/html; charset=utf-8"), *headers], body)
    return Rendered(answer, requests.has_fetched)


async def _load(tab: Tab, url: str, client: Client, requests: Subrequests) -> str:
    rules, tab.answer = client.settings.rendering, requests.answer
    if cookies := [c for c in client.cookies if not c.http_only and (c.name + c.value).isascii()]:
        # Scripts read some, such as the token that a POST must repeat.
        await tab.page.context.add_cookies([{"name": c.name, "value": c.value, "url": tab.origin} for c in cookies])
    await tab.page.goto(url, wait_until="commit")
    await _settle(tab, rules, requests)
    html: str = await tab.page.evaluate("__flow.html()")
    for _ in range(rules.scroll):
        await tab.page.evaluate("__flow.scroll()")
        await _settle(tab, rules, requests)
        before, html = html, await tab.page.evaluate("__flow.html()")
        if html == before or len(html) > client.settings.max_size:
            break
    return html


async def _settle(tab: Tab, rules: Rendering, requests: Subrequests) -> None:
    """Until nothing is being fetched, no timer is pending, and the page has stopped changing."""
    loop = asyncio.get_running_loop()
    restless = 0.0
    while not requests.moved_to:
        if tab.pending:
            await asyncio.sleep(0.01)
            continue
        made, started = tab.requests, loop.time()
        is_quiet = await tab.page.evaluate("__flow.isQuiet()") and made == tab.requests
        restless += loop.time() - started
        is_still = is_quiet or restless > _RESTLESS_AFTER
        if is_still and (not rules.wait_for or await tab.page.evaluate("s => __flow.has(s)", rules.wait_for)):
            return
