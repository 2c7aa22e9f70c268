"""What a returned lease means for its host, and which of its URLs are settled or tried again."""

import math
import random
from dataclasses import dataclass

from crawler import clock
from crawler.fetching.fetcher import Failure, Fault
from crawler.fetching.lease import FormFields, RobotsFile, Role, Target, Visit
from crawler.fetching.resource import WITH_BODY, Kind, Resource
from crawler.options import CrawlOptions
from crawler.scheduling.admission import Admission
from crawler.scheduling.credentials import Credentials
from crawler.scheduling.following import Following
from crawler.scheduling.frontier import Entry, Frontier
from crawler.scheduling.host import MAX_CRAWL_DELAY, Host, backed_off
from crawler.scheduling.hosts import Hosts
from crawler.scheduling.leasing import OpenLease
from crawler.scheduling.outage import Outage
from crawler.scheduling.outcomes import Outcomes
from crawler.scheduling.paging import Paging
from crawler.scheduling.rendering import RenderingNeeds
from crawler.scheduling.robots import RobotsFiles
from crawler.scheduling.tally import Tally
from flow import format_duration

_LOST_RETRIED_IN_A_SECOND = 50
_KILLS_WORKERS = Failure(Fault.FINAL, "it kills or hangs the worker that reads it", "damaged")
_NO_SITEMAP = Failure(Fault.GONE, "it is named as a sitemap, but is a page outside the scope", "scope")


@dataclass
class Reports:
    options: CrawlOptions
    frontier: Frontier
    hosts: Hosts
    robots: RobotsFiles
    credentials: Credentials
    admission: Admission
    following: Following
    outcomes: Outcomes
    outage: Outage
    tally: Tally
    rendering: RenderingNeeds
    paging: Paging | None

    def receive(self, lease: OpenLease, others: int) -> None:
        """`others` is how many more leases are out."""
        if (report := lease.report) is None:
            self._blame(lease, others)
            return
        if report.cookies:
            self.credentials.remember(lease.host.name, report.cookies)
        if lease.lease.robots is None:
            self._take_robots(lease, report.visits[0])
            return
        if report.login:
            self._take_login(lease, report.login, report.login_fields)
        if report.templates or report.shells:
            self.rendering.take(lease.lease, report, has_seed=lease.entries[0].role == Role.SEED)
        for entry, target, visit in zip(lease.entries, lease.lease.targets, report.visits, strict=False):
            self._take_page(lease, entry, target, visit)
        for entry in lease.entries[len(report.visits) :]:
            self.hosts.put_back(lease.host, entry)

    def _blame(self, lease: OpenLease, others: int) -> None:
        """A lost worker takes many innocent URLs with it, so only one that is lost while alone is an error.

        They go back at scattered times. Together they would all be lost again, and then each be fetched alone.
        """
        until = clock.now() + random.uniform(0, others / _LOST_RETRIED_IN_A_SECOND)
        for entry in lease.entries:
            entry.losses += 1
            if lease.is_alone and lease.lease.robots is not None:
                self.outcomes.fail(entry, _KILLS_WORKERS, lease.stored.get(entry.id))
            else:
                self.hosts.put_back(lease.host, entry, until)
        self.frontier.update(lease.entries, "losses")
        if lease.is_alone and lease.lease.robots is None:
            self._give_up(lease.host, _KILLS_WORKERS, "robots.txt: ")

    def _take_page(self, lease: OpenLease, entry: Entry, target: Target, visit: Visit) -> None:
        host, result, stored = lease.host, visit.result, lease.stored.get(entry.id)
        self._observe(host, entry.url, visit, is_page=True)
        if entry.losses:
            entry.losses = 0
            self.frontier.update([entry], "losses")
        if lease.lease.access.login:
            logins = self.credentials.logins
            if not isinstance(result, Failure):
                logins.note_page(lease.lease)
            elif result.fault is Fault.LOGGED_OUT:
                if not (refusal := logins.note_logged_out(lease.lease, is_first=entry is lease.entries[0])):
                    self.hosts.put_back(host, entry)
                    return
                result = refusal
        if self.paging and isinstance(result, Resource | Failure):
            result = self.paging.judge(entry, result, visit.status)
        if isinstance(result, Failure) and result.fault.may_pass:
            self._retry(lease, entry, result, visit)
            return
        if visit.status:
            host.recover()
        if isinstance(result, Resource) and target.twin and result.status == 200:
            self.admission.sessions.note(entry.url, agrees=result.kind is Kind.REDIRECT)
        is_page = isinstance(result, Resource) and result.kind in WITH_BODY
        if is_page and entry.role == Role.SITEMAP and not self.admission.scope.has_site_of(entry.url):
            result = _NO_SITEMAP
        if isinstance(result, Failure):
            if result.fault is Fault.FINAL:
                self.hosts.note_fault(host, result.reason)
            self.outcomes.fail(entry, result, stored, visit)
        elif not isinstance(result, RobotsFile):
            self.hosts.note_sound(host)
            self.outcomes.accept(entry, result, stored, visit.at)

    def _retry(self, lease: OpenLease, entry: Entry, failure: Failure, visit: Visit) -> None:
        host, options = lease.host, self.options
        # A page that fails again says little about its host, unless the host says nothing at all.
        self.hosts.note_fault(host, failure.reason, counts=not entry.tries or failure.fault is not Fault.BROKEN)
        if failure.fault is Fault.SILENT and self.outage.excuses(host, failure):
            self.hosts.put_back(host, entry)
            return
        self._strike(lease, failure, is_retry=entry.tries > 0)
        entry.tries += 1
        # A busy host has not refused the URL, so it is kept for twice as long.
        if host.given_up or entry.tries >= (options.retries + 1) * (2 if failure.fault is Fault.BUSY else 1):
            self.outcomes.fail(entry, failure, lease.stored.get(entry.id), visit)
            return
        self.tally.counts["retries"] += 1
        self.frontier.update([entry], "tries")
        self.hosts.put_back(host, entry, until=clock.now() + backed_off(options.backoff, entry.tries))

    def _take_login(self, lease: OpenLease, visit: Visit, fields: FormFields | None) -> None:
        host = lease.host
        self._observe(host, lease.lease.targets[0].url, visit, is_page=False)
        if not (failure := self.credentials.logins.take_login(lease.lease, visit, fields)):
            self.tally.counts["logins"] += 1
        elif not failure.fault.may_pass:
            self.tally.log.error("%s; it is not tried again in this run", failure.reason)
            self._give_up(host, failure)
        else:
            self.hosts.note_fault(host, failure.reason)
            if not (failure.fault is Fault.SILENT and self.outage.excuses(host, failure)):
                self._strike(lease, failure, is_retry=False)

    def _take_robots(self, lease: OpenLease, visit: Visit) -> None:
        host, result = lease.host, visit.result
        self._observe(host, lease.lease.targets[0].url, visit, is_page=False)
        for entry in lease.entries:
            self.hosts.put_back(host, entry)
            if isinstance(result, RobotsFile):
                self._obey(host, entry, result)
            elif isinstance(result, Failure):
                prefix = "robots.txt: " if visit.status else ""
                self.hosts.note_fault(host, prefix + result.reason)
                if not result.fault.may_pass:
                    self._give_up(host, result, prefix)
                elif not (result.fault is Fault.SILENT and self.outage.excuses(host, result)):
                    self._strike(lease, result, is_retry=False)

    def _obey(self, host: Host, entry: Entry, robots: RobotsFile) -> None:
        delay, host.strikes = robots.delay or 0.0, 0.0
        if math.isnan(delay):
            delay = 0.0
        if delay > max(MAX_CRAWL_DELAY, host.delay):
            asked = f"robots.txt asks for {delay:,.0f} seconds between requests"
            reason = (
                f"{asked}, over the limit of {format_duration(MAX_CRAWL_DELAY)}; to go at that pace, set its `delay`"
            )
            self._give_up(host, Failure(Fault.FINAL, reason, "robots"))
            return
        host.crawl_delay = delay
        self.robots.put(entry.url, robots.body)
        self.following.follow_robots(entry, robots.sitemaps)

    def _observe(self, host: Host, url: str, visit: Visit, is_page: bool) -> None:
        counts = self.tally.counts
        counts["requests"] += visit.requests
        if visit.status:
            counts["bytes"] += visit.size
            if is_page:
                counts[f"statuses.{visit.status}"] += 1
                host.note_latency(visit.latency)
            self.outage.heard(host, url, is_page)

    def _strike(self, lease: OpenLease, failure: Failure, is_retry: bool) -> None:
        host = lease.host
        if failure.fault is Fault.LOGGED_OUT:
            if not (host.strikes or is_retry):
                self.tally.log.warning("pausing %s: %s", host.name, failure.reason)
            self.credentials.renew(host.name)
        if host.strike(failure, is_retry, lease.sent, self.options.backoff):
            is_robots = lease.lease.robots is None and failure.label == "status"
            self._give_up(host, failure, "robots.txt: " if is_robots else "")

    def _give_up(self, host: Host, failure: Failure, prefix: str = "") -> None:
        if not host.given_up:
            host.given_up, host.given_up_as, host.missed = prefix + failure.reason, failure.label, True
            self.hosts.note_fault(host, host.given_up)
