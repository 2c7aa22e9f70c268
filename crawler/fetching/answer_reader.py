"""From a page's answer to its resource: checked for an ended session, rendered if need be, and parsed."""

import asyncio
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from crawler.fetching import reading, secrets
from crawler.fetching.client import REDIRECTS, Client
from crawler.fetching.faults import logged_out
from crawler.fetching.fetcher import Answer
from crawler.fetching.lease import Lease, Report, Target, Visit
from crawler.fetching.login import redirect_target, shows_form
from crawler.fetching.rendering import need
from crawler.fetching.resource import Resource, redirect
from crawler.parsing.media_types import NAMED
from crawler.web import posts
from crawler.web.urls import route_of

_MOST_STATIC_SAMPLES = 8
"""Once so many of a host's templates have turned out static, and none has not, only empty shells are rendered."""


@dataclass
class _Trials:
    """Shared by a site's leases in one worker, so that they do not all try the same template at once."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    verdicts: dict[int, bool] = field(default_factory=dict)


_trials: WeakValueDictionary[tuple[str, str], _Trials] = WeakValueDictionary()


class AnswerReader:
    """For one lease. What it learns goes into the lease's report."""

    def __init__(self, client: Client, lease: Lease, report: Report) -> None:
        self._client = client
        self._settings = client.settings
        self._access = lease.access
        self._lease = lease
        self._report = report
        self._trials = (
            None
            if lease.templates is None
            else _trials.setdefault((client.settings.run, lease.access.origin), _Trials())
        )

    async def read(self, target: Target, answer: Answer, visit: Visit) -> Resource:
        """Raises `Failure`."""
        page = await self._parse(target, answer, visit)
        if page.media_type not in NAMED["html"]:
            return page
        if not self._settings.rendering.mode:
            self._report.shells += need.is_shell(answer.body, page)
            return page
        if not self._trials:
            return (await self._rendered(target, answer, visit))[0]
        template = self._template_to_render(target, answer, page)
        if template and template not in self._templates:
            async with self._trials.turn:
                template = self._template_to_render(target, answer, page)
                if template and template not in self._templates:
                    return await self._tried(template, target, answer, page, visit)
        return await self._tried(template, target, answer, page, visit) if template else page

    async def _tried(self, template: int, target: Target, answer: Answer, page: Resource, visit: Visit) -> Resource:
        """The rendered page, unless neither it nor another of its template has gained by that."""
        assert self._trials
        rendered, has_fetched = await self._rendered(target, answer, visit)
        if not self._templates.get(template):
            self._report.templates[template] = self._trials.verdicts[template] = need.has_gained(
                page, rendered, has_fetched
            )
        return rendered if self._templates[template] else page

    async def _rendered(self, target: Target, answer: Answer, visit: Visit) -> tuple[Resource, bool]:
        """With whether its scripts fetched any data."""
        from crawler.fetching.rendering.render import render

        url = posts.split_body(target.url)[0]
        shown, has_fetched = await render(self._client, url + route_of(target.url), answer, visit, target.is_last_try)
        if shown.status in REDIRECTS:
            rendered = redirect(
                shown.status, redirect_target(self._access, url, shown) + route_of(shown.header("location") or "")
            )
        else:
            rendered = await self._parse(target, secrets.hidden(shown, self._access.secrets), visit)
        return rendered, has_fetched

    def _template_to_render(self, target: Target, answer: Answer, page: Resource) -> int:
        """The page's template if that needs the browser or is to be tried in it, and otherwise 0."""
        known = self._templates
        is_doubtful = bool(route_of(target.url)) or need.is_shell(answer.body, page)
        if not is_doubtful and len(known) >= _MOST_STATIC_SAMPLES and not any(known.values()):
            return 0
        if not (template := need.template_of(answer.body)):
            self._report.templates[0] = False
        return template if is_doubtful or known.get(template, True) else 0

    @property
    def _templates(self) -> dict[int, bool]:
        """A template needs the browser if anyone has found so."""
        known = [self._lease.templates or {}, self._trials.verdicts if self._trials else {}, self._report.templates]
        return {template: any(one.get(template) for one in known) for each in known for template in each}

    async def _parse(self, target: Target, answer: Answer, visit: Visit) -> Resource:
        login = self._access.login
        if login and shows_form(target.url, answer, self._report.login_fields):
            raise logged_out("it shows the login form")
        if self._access.logged_in:
            answer = secrets.without_session(target.url, answer, login.passwords if login else (), self._client.cookies)
        if reading.is_slow_to_read(answer, visit.content_type):
            return await asyncio.to_thread(reading.read_answer, target, answer, self._settings)
        return reading.read_answer(target, answer, self._settings)
