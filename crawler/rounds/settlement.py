"""Settling URLs: storing their answers, emitting their pages and following their links."""

from collections.abc import Iterable

from crawler.fetching.lease import Document, Form, Miss, Role, Verdict
from crawler.graph import MAX_REDIRECTS
from crawler.parsing.summary import Summary
from crawler.rounds.books import Books
from crawler.rounds.snapshot import Found, Snapshot
from crawler.scheduling.frontier import Entry, Standing, Way
from crawler.scheduling.intake import Intake
from crawler.scheduling.scope import is_same_site
from crawler.storage.store import Versions
from crawler.web.urls import host_of

_ROUTINE = ("robots", "type")
"""These are counted, but are errors only for a seed or a sitemap."""


class Settlement:
    """What is settled in a step gathers here, and takes effect at `flush`."""

    def __init__(self, books: Books, intake: Intake, snapshot: Snapshot) -> None:
        self._books = books
        self._intake = intake
        self._snapshot = snapshot
        self._settled: list[Entry] = []
        self._fresh: list[Found] = []
        self._standing: list[Entry] = []
        """Those whose stored answer stands."""
        self._versions: dict[int, Versions] = {}

    def accept(self, entry: Entry, document: Document, versions: Versions | None, at: float) -> None:
        before = versions.published_page if versions else None
        self._fresh.append(Found(entry, document, Summary.unpack(document.summary), before))
        entry.fetched_at, entry.checked = at, self._books.progress.sweep
        self._settle(entry, Standing.DONE, None)

    def confirm(self, entry: Entry, versions: Versions, at: float) -> None:
        entry.fetched_at, entry.checked = at, self._books.progress.sweep
        self._settle(entry, Standing.DONE, versions)

    def fail(self, entry: Entry, miss: Miss, versions: Versions | None) -> None:
        self._books.skip(miss.skip)
        if miss.skip not in _ROUTINE or entry.role >= Role.SITEMAP:
            self._books.error(entry.url, miss.reason)
        entry.checked, is_gone = 0, miss.verdict is Verdict.GONE
        self._settle(entry, Standing.GONE if is_gone else Standing.FAILED, None if is_gone else versions)

    def recall(self, entries: list[Entry]) -> None:
        """Settle URLs without a request."""
        versions = self._books.store.versions(entry.id for entry in entries)
        for entry in entries:
            host = self._books.schedule.host(host_of(entry.url))
            if host.given_up:
                reason = f"{host.given_up}; its host is given up for this round"
                self.fail(entry, Miss(Verdict.FAILED, reason, host.given_up_as), versions.get(entry.id))
            else:
                self._settle(entry, Standing.DONE, versions.get(entry.id))

    def follow_sitemaps(self, urls: Iterable[str]) -> None:
        if self._books.options.reads_sitemaps:
            for url in urls:
                self._intake.offer(url, Way(Role.SITEMAP, 1))

    def flush(self) -> None:
        books, settled = self._books, self._settled
        books.store.put({found.entry.id: found.document for found in self._fresh})
        answers = self._fresh + self._snapshot.load(self._standing, self._versions)
        self._settled, self._fresh, self._standing, self._versions = [], [], [], {}
        self._snapshot.add([found for found in answers if found.document.form is Form.PAGE])
        books.frontier.update(settled, "standing", "checked", "emitted", "fetched_at")
        for found in answers:
            self._count(found)
            self._follow(found)
        self.admit()
        for found in answers:
            if found.document.target:
                self._check_for_loop(found.entry, found.document.target)
        books.emit_errors()

    def admit(self) -> None:
        """Under `max_depth`, a page that turns out to be nearer to a seed brings more of its links within reach."""
        while (nearer := self._intake.flush()) and self._books.options.max_depth is not None:
            versions = self._books.store.versions(entry.id for entry in nearer)
            for found in self._snapshot.load([entry for entry in nearer if entry.id in versions], versions):
                self._follow(found)

    def _settle(self, entry: Entry, standing: Standing, stands: Versions | None) -> None:
        host = self._books.schedule.host(host_of(entry.url))
        del host.out[entry.id]
        self._books.schedule.count(host, -1)
        entry.standing = standing
        self._settled.append(entry)
        if stands:
            self._standing.append(entry)
            self._versions[entry.id] = stands

    def _count(self, found: Found) -> None:
        books, form = self._books, found.document.form
        if form <= Form.UNINDEXED:
            books.schedule.host(host_of(found.entry.url)).pages += 1
        if form is Form.PAGE:
            books.counts["changed"] += found.changed
        elif form is Form.UNINDEXED:
            books.skip("noindex")
        for reason, count in found.summary.skipped.items():
            books.skip(reason, count)
        if found.summary.problem:
            books.error(found.entry.url, f"it was read only in part: {found.summary.problem}")

    def _follow(self, found: Found) -> None:
        entry, form, summary = found.entry, found.document.form, found.summary
        if form <= Form.UNINDEXED:
            self._intake.offer_links(summary.urls if summary.followed is None else summary.followed, entry.depth + 1)
        elif form in (Form.REDIRECT, Form.INDEX) and entry.hops >= MAX_REDIRECTS:
            self._books.skip("redirect")
            self._books.error(entry.url, f"it is past the limit of {MAX_REDIRECTS} redirects or indexes in a row")
        elif form is Form.REDIRECT:
            self._follow_redirect(entry, summary.urls[0])
        else:
            role = {Form.SITEMAP: Role.LINK, Form.INDEX: Role.SITEMAP, Form.FEED: Role.ITEM}[form]
            # Only a seed's items are in scope wherever they are, or any site could widen it through its robots.txt.
            role = Role.LINK if role is Role.ITEM and entry.role != Role.SEED else role
            way = Way(role, entry.depth, entry.priority, entry.hops + 1 if form is Form.INDEX else 0)
            for url in summary.urls:
                self._intake.offer(url, way)

    def _follow_redirect(self, entry: Entry, target: str) -> None:
        role, intake = Role(entry.role), self._intake
        if role is Role.SEED and (is_same_site(entry.url, target)):
            intake.adopt(target)
        elif role is Role.SEED and intake.scope.refusal(target, Role.SITEMAP):
            self._books.skip("scope")
            self._books.error(entry.url, f"it redirects out of scope, to {target}; make that a seed to crawl there")
            return
        elif role is Role.SEED:
            role = Role.LINK
        intake.offer(target, Way(role, entry.depth, entry.priority, entry.hops + 1))

    def _check_for_loop(self, entry: Entry, target: str) -> None:
        """A loop gets one more turn, since it may only have been there to set a cookie."""
        books, first = self._books, None
        for _ in range(MAX_REDIRECTS):
            step = books.frontier.find([target]).get(target)
            if not step or (step.sweep, step.standing) != (books.progress.sweep, Standing.DONE):
                return
            first = first or step
            if step.id == entry.id:
                break
            versions = books.store.versions([step.id]).get(step.id)
            if not versions or not (target := versions.latest.target or ""):
                return
        else:
            return
        if entry.tries or first.tries:
            books.skip("redirect")
            books.error(entry.url, "it redirects in a loop")
        else:
            first.standing, first.tries = Standing.QUEUED, 1
            books.frontier.update([first], "standing", "tries")
            books.schedule.count(books.schedule.host(host_of(first.url)), 1, first.priority)
