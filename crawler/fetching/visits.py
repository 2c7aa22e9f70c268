"""What a worker does with a lease. It remembers nothing but its fetchers and parsed rules, and reads no file."""

from functools import partial

from ada_url import join_url

from crawler import clock
from crawler.fetching import reading, secrets
from crawler.fetching.answer_reader import AnswerReader
from crawler.fetching.client import REDIRECTS, Client, location, resolved, rules_of
from crawler.fetching.faults import status_failure
from crawler.fetching.fetcher import Answer, Failure, Fault
from crawler.fetching.lease import CrawlSettings, Lease, Report, RobotsFile, Target, Unchanged, Visit
from crawler.fetching.likeness import steady
from crawler.fetching.login import check_detour, log_in, redirect_target
from crawler.fetching.resource import Kind, Resource, decompress, redirect
from crawler.parsing import media_type, sitemaps
from crawler.web import posts, robots
from crawler.web.urls import host_of, route_of, without_session

MAX_ROBOTS_REDIRECTS = 5

_MOST_RESPELLINGS = 3
_BYTES_IN_A_LEASE = 1_000_000
_WHOLE = (200, 201, 203)
_NO_ROBOTS = RobotsFile(b"", None, [])
_UNVISITED = Failure(Fault.FINAL, "it was not asked for")


async def visit(settings: CrawlSettings, lease: Lease) -> Report:
    visitor = _Visitor(settings, lease)
    report = visitor.report
    if lease.robots is None:
        report.visits = [await visitor.visit_robots()]
    elif not lease.logs_in or await visitor.log_in():
        report.visits = await visitor.visit_targets()
    return report


class _Visitor:
    def __init__(self, settings: CrawlSettings, lease: Lease) -> None:
        self._client = Client(settings, lease)
        self.report = Report([], self._client.new_cookies, login_fields=lease.login_fields)
        self._reader = AnswerReader(self._client, lease, self.report)
        self._settings = settings
        self._lease = lease
        self._access = lease.access
        self._accept = reading.accept_header(settings.recipe.types)

    async def log_in(self) -> bool:
        assert self._access.login
        visit = self.report.login = Visit(_NO_ROBOTS, clock.now())
        try:
            self.report.login_fields = await log_in(self._client, self._access.login, visit, self._lease.login_fields)
        except Failure as failure:
            visit.result = failure.bare()
        return not isinstance(visit.result, Failure)

    async def visit_targets(self) -> list[Visit]:
        """Stops early at a fault, so that the driver can slow down, and when the lease's time or room is used up."""
        visits: list[Visit] = []
        size, deadline = 0, clock.now() + self._lease.seconds
        # Where reading a page can make requests or show a fault, it cannot be put off.
        fetch = self._read_target if self._access.login or self._settings.rendering.mode else self._follow
        unread: list[tuple[Visit, Target, Answer]] = []
        for target in self._lease.targets:
            if visits and max(self._client.next_request, clock.now()) > deadline:
                break
            visits.append(visit := Visit(_UNVISITED, clock.now()))
            try:
                result = await (self._visit_twins if target.twin else fetch)(target, visit)
                if isinstance(result, Answer):
                    unread.append((visit, target, result))
                else:
                    visit.result = result
            except Failure as failure:
                visit.result = failure.bare()
                if failure.fault.may_pass:
                    break
            self._client.has_just_logged_in = False
            if (size := size + visit.size) > _BYTES_IN_A_LEASE:
                break
        # Read one after another, pages find the parser in the processor's cache.
        for visit, target, answer in unread:
            try:
                visit.result = await self._reader.read(target, answer, visit)
            except Failure as failure:
                visit.result = failure.bare()
        return visits

    async def visit_robots(self) -> Visit:
        visit, url = Visit(_NO_ROBOTS, clock.now()), f"{self._access.origin}/robots.txt"
        try:
            for _ in range(MAX_ROBOTS_REDIRECTS + 1):
                answer = await self._client.ask(url, visit, _robots_limit, {"Accept": self._accept}, is_for_rules=True)
                if answer.status not in REDIRECTS:
                    visit.result = self._read_robots(url, answer)
                    break
                if not (url := resolved(url, location(answer))):
                    break
        except Failure as failure:
            if failure.label != "address" or visit.requests == 1:
                visit.result = failure.bare()
        return visit

    async def _visit_twins(self, target: Target, visit: Visit) -> Resource | Unchanged:
        result = await self._read_target(target, visit)
        if not (target.twin and isinstance(result, Resource) and result.kind is Kind.PAGE):
            return result
        return redirect(200, target.twin) if await self._is_twin_alike(target.twin, result, visit) else result

    async def _is_twin_alike(self, twin: str, page: Resource, visit: Visit) -> bool:
        aside = Visit(_UNVISITED, visit.at)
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
        return await self._reader.read(target, result, visit) if isinstance(result, Answer) else result

    async def _follow(self, target: Target, visit: Visit) -> Answer | Resource | Unchanged:
        """A redirect that only adds what the crawl leaves out of its URLs is followed here, or it would be a loop."""
        plain, body = posts.split_body(target.url)
        url = plain
        for _ in range(_MOST_RESPELLINGS + 1):
            self._client.check_robots(url)
            answer = await self._ask(url, body, target, visit)
            if answer.status in _WHOLE:
                return answer
            if answer.status == 304 and (target.etag or target.modified):
                return reading.unchanged(answer)
            if answer.status not in REDIRECTS:
                raise status_failure(answer, self._access.logged_in)
            moved = redirect_target(self._access, url, answer)
            spelled = join_url(url, location(answer) or "").partition("#")[0]
            if plain not in (moved, without_session(moved)) or spelled == url or "@" in host_of(spelled):
                break
            url = spelled
        await check_detour(self._client, visit, url, moved, self.report.login_fields)
        if body is not None and answer.status in (307, 308) and self._client.is_own(moved):
            return redirect(answer.status, posts.with_body(moved, body))
        return redirect(answer.status, moved + route_of(target.url))

    async def _ask(self, url: str, body: str | None, target: Target, visit: Visit) -> Answer:
        headers, limit = {"Accept": self._accept}, partial(self._limit, url, target, visit)
        if body is not None:
            headers["Content-Type"] = posts.type_of(body)
            sent = posts.split_body(secrets.revealed(posts.with_body(url, body), self._access.secrets))[1] or ""
            return await self._client.ask(url, visit, limit, headers, "POST", sent.encode())
        if self._trusts_validators:
            validators = {"If-None-Match": target.etag, "If-Modified-Since": target.modified}
            headers |= {name: value for name, value in validators.items() if value}
        return await self._client.ask(url, visit, limit, headers)

    @property
    def _trusts_validators(self) -> bool:
        """A page that was stored before `render` was set has those of its empty shell."""
        templates = self._lease.templates
        return not self._settings.rendering.mode or (bool(templates) and not any((templates or {}).values()))

    def _limit(self, url: str, target: Target, visit: Visit, answer: Answer) -> int:
        """How much of a body to read, once its headers have come."""
        if answer.status not in _WHOLE:
            return 0
        if reading.may_be_wanted(visit.content_type, url, self._settings.recipe.types):
            return self._settings.max_size
        if not reading.may_be_listing(visit.content_type, target.role):
            raise reading.wrong_type(media_type(visit.content_type))
        return sitemaps.MAX_BYTES

    def _read_robots(self, url: str, answer: Answer) -> RobotsFile:
        """A 407 is a proxy's own answer, and a 202 a challenge: neither tells whether the site has rules."""
        if answer.status >= 500 or answer.status in (202, 407, 408, 429):
            raise status_failure(answer, logged_in=False)
        if answer.status >= 300:
            return _NO_ROBOTS
        body = answer.body[: robots.MAX_BYTES + 1]
        rules = rules_of(body, self._settings.fetching.user_agent)
        listed = (resolved(url, sitemap) for sitemap in rules.sitemaps)
        return RobotsFile(body, rules.delay, [sitemap for sitemap in listed if sitemap])


def _robots_limit(answer: Answer) -> int:
    return robots.MAX_BYTES if answer.status < 300 else 0


def _content(page: Resource) -> tuple[object, ...]:
    """A page without text can only be told from another by its markup."""
    return (page.title, steady(page.text)) if page.text else (steady(decompress(page.body)),)
