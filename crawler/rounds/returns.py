"""What a returned lease means for its host, and which of its URLs are settled or tried again."""

import math

from crawler.fetching.lease import Document, Miss, Rules, Verdict, Visit
from crawler.rounds.books import Books
from crawler.rounds.settlement import Settlement
from crawler.scheduling.dispatch import Dispatch
from crawler.scheduling.frontier import Entry
from crawler.scheduling.host import MAX_CRAWL_DELAY, Host, backed_off, now
from crawler.scheduling.outage import Outage
from crawler.scheduling.ticket import Ticket
from flow import format_duration

_KILLS_WORKERS = Miss(Verdict.FAILED, "it kills or hangs the worker that reads it", "damaged")


class Returns:
    def __init__(self, books: Books, dispatch: Dispatch, settlement: Settlement, outage: Outage) -> None:
        self._books = books
        self._dispatch = dispatch
        self._settlement = settlement
        self._outage = outage

    def receive(self, ticket: Ticket) -> None:
        self._dispatch.close(ticket)
        if (report := ticket.report) is None:
            for entry in ticket.entries:
                self._blame(ticket, entry)
            return
        if report.cookies:
            self._books.credentials.remember(ticket.host.name, report.cookies)
        if ticket.lease.robots is None:
            self._take_robots(ticket, report.visits[0])
            return
        for entry, visit in zip(ticket.entries, report.visits, strict=False):
            self._take_page(ticket, entry, visit)
        for entry in ticket.entries[len(report.visits) :]:
            self._books.schedule.put_back(ticket.host, entry)

    def abandon(self) -> None:
        """Take back all that is out. It stays in the frontier."""
        for ticket in list(self._dispatch.tickets):
            self._dispatch.close(ticket)
            for entry in ticket.entries:
                self._books.schedule.put_back(ticket.host, entry)

    def _blame(self, ticket: Ticket, entry: Entry) -> None:
        """A lost worker takes many innocent URLs with it, so only one that is lost while alone is an error."""
        losses = self._dispatch.losses[entry.id] = self._dispatch.losses.get(entry.id, 0) + 1
        if ticket.is_alone and ticket.lease.robots is None:
            self._give_up(ticket.host, _KILLS_WORKERS, "robots.txt: ")
            self._books.schedule.put_back(ticket.host, entry)
        elif ticket.is_alone:
            self._settlement.fail(entry, _KILLS_WORKERS, ticket.versions.get(entry.id))
        elif losses > 1:
            self._dispatch.suspects.append(entry)
        else:
            self._books.schedule.put_back(ticket.host, entry)

    def _take_page(self, ticket: Ticket, entry: Entry, visit: Visit) -> None:
        host, result, versions = ticket.host, visit.result, ticket.versions.get(entry.id)
        self._observe(host, entry.url, visit, is_page=True)
        self._dispatch.losses.pop(entry.id, None)
        if isinstance(result, Miss) and result.verdict.is_passing:
            self._retry(ticket, entry, result)
            return
        if visit.status:
            host.recover()
        if isinstance(result, Document):
            self._settlement.accept(entry, result, versions, visit.at)
        elif isinstance(result, Miss) and result.verdict is Verdict.UNCHANGED and versions:
            self._settlement.confirm(entry, versions, visit.at)
        elif isinstance(result, Miss):
            self._settlement.fail(entry, result, versions)

    def _retry(self, ticket: Ticket, entry: Entry, miss: Miss) -> None:
        books, host = self._books, ticket.host
        if miss.verdict is Verdict.SILENT and self._outage.excuses(host, miss):
            books.schedule.put_back(host, entry)
            return
        self._strike(ticket, miss, is_retry=entry.tries > 0)
        entry.tries += 1
        # A busy host has not refused the URL, so it is kept for twice as long.
        if host.given_up or entry.tries >= (books.options.retries + 1) * (2 if miss.verdict is Verdict.BUSY else 1):
            self._settlement.fail(entry, miss, ticket.versions.get(entry.id))
            return
        books.counts["retries"] += 1
        books.frontier.update([entry], "tries")
        books.schedule.put_back(host, entry, until=now() + backed_off(books.options.backoff, entry.tries))

    def _take_robots(self, ticket: Ticket, visit: Visit) -> None:
        host, url, result = ticket.host, ticket.lease.requests[0].url, visit.result
        self._observe(host, url, visit, is_page=False)
        for entry in ticket.entries:
            self._books.schedule.put_back(host, entry)
        if not ticket.entries:
            return
        if isinstance(result, Rules):
            self._obey(host, url, result)
        elif isinstance(result, Miss) and not result.verdict.is_passing:
            self._give_up(host, result, "robots.txt: " if visit.status else "")
        elif isinstance(result, Miss) and not (result.verdict is Verdict.SILENT and self._outage.excuses(host, result)):
            self._strike(ticket, result, is_retry=False)

    def _obey(self, host: Host, url: str, rules: Rules) -> None:
        delay, host.strikes = rules.delay or 0.0, 0.0
        if math.isnan(delay):
            delay = 0.0
        if delay > max(MAX_CRAWL_DELAY, host.delay):
            asked = f"robots.txt asks for {delay:,.0f} seconds between requests"
            reason = (
                f"{asked}, over the limit of {format_duration(MAX_CRAWL_DELAY)}; to go at that pace, set its `delay`"
            )
            self._give_up(host, Miss(Verdict.FAILED, reason, "robots"))
            return
        host.crawl_delay = delay
        self._dispatch.keep_robots(url, rules.body)
        self._settlement.follow_sitemaps(rules.sitemaps)

    def _observe(self, host: Host, url: str, visit: Visit, is_page: bool) -> None:
        counts = self._books.counts
        counts["requests"] += visit.latency is not None
        if visit.status and visit.latency is not None:
            counts["bytes"] += visit.size
            if is_page:
                counts[f"statuses.{visit.status}"] += 1
                host.note_latency(visit.latency)
            self._outage.heard(host, url, is_page)

    def _strike(self, ticket: Ticket, miss: Miss, is_retry: bool) -> None:
        books, host = self._books, ticket.host
        if miss.verdict is Verdict.LOGGED_OUT:
            if not (host.strikes or is_retry):
                books.log.warning("pausing %s: %s", host.name, miss.reason)
            books.credentials.renew(host.name)
        if host.strike(miss, is_retry, ticket.sent, books.options.backoff):
            self._give_up(host, miss, "robots.txt: " if ticket.lease.robots is None and miss.skip == "status" else "")

    def _give_up(self, host: Host, miss: Miss, prefix: str = "") -> None:
        if not host.given_up:
            host.given_up, host.given_up_as, host.missed = prefix + miss.reason, miss.skip, True
