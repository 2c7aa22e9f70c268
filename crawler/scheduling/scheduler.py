"""Scheduling as a round sees it: URLs go in, leases come out, and returned leases become settled URLs."""

from collections.abc import Iterable

import flow
from crawler.fetching.fetcher import Failure, Fault
from crawler.fetching.lease import Role
from crawler.fetching.resource import WITH_BODY, Kind, Resource
from crawler.options import CrawlOptions
from crawler.outputs import MAX_REDIRECTS
from crawler.scheduling.admission import Admission
from crawler.scheduling.credentials import Credentials
from crawler.scheduling.following import Following
from crawler.scheduling.frontier import Entry, Frontier, Standing, Way
from crawler.scheduling.hosts import Hosts
from crawler.scheduling.leasing import Leasing, OpenLease
from crawler.scheduling.outage import Outage
from crawler.scheduling.outcomes import Outcomes, Settled
from crawler.scheduling.paging import Paging
from crawler.scheduling.rendering import RenderingNeeds
from crawler.scheduling.reports import Reports
from crawler.scheduling.robots import RobotsFiles
from crawler.scheduling.tally import Tally
from crawler.storage.store import PageStore
from crawler.web.urls import host_of, route_of, typed_url

_SEEDS_AT_ONCE = 10_000


class Scheduler:
    """Others may read its public parts, and change them only through its methods."""

    def __init__(
        self,
        operator: flow.Operator,
        options: CrawlOptions,
        seeds: list[str],
        credentials: Credentials,
        store: PageStore,
    ) -> None:
        state = operator.state
        self.seeds = seeds
        self.tally = Tally(operator.counts, operator.log)
        self.frontier = Frontier(state)
        self.hosts = Hosts(state, options, credentials, has_run=self.frontier.sweep.stamp > 0)
        self.robots = RobotsFiles(state)
        self.admission = Admission(state, options, seeds, self.frontier, self.hosts, credentials, self.tally)
        self.paging = Paging(operator, options.next_page, self.frontier, store) if options.next_page else None
        self._outcomes = Outcomes(self.frontier, self.hosts, self.tally, self.paging)
        self.following = Following(options, self.admission, self._outcomes, self.paging)
        self._rendering = RenderingNeeds(options, operator.log)
        self._options = options
        self._credentials = credentials
        self._store = store
        self._is_strict = bool(operator.context.inputs) and options.max_pages is not None
        self._is_unparking = False
        self._forget_leases()

    def save(self) -> None:
        self.frontier.save()
        self.hosts.save()
        if self.paging:
            self.paging.save()

    def begin_attempt(self) -> None:
        """A round begins, or begins again."""
        self.frontier.sweep.stamp += 1
        self._forget_leases()

    def begin_sweep(self, is_revisit: bool) -> None:
        sweep = self.frontier.sweep
        sweep.number, sweep.parked = sweep.number + 1, 0
        if is_revisit:
            sweep.fresh_from = sweep.number
        self.robots.clear()
        if self.paging:
            self.paging.breaks.clear()
        self.admission.begin_sweep()
        self.hosts.begin_round(new_sweep=True)

    def resume_sweep(self) -> None:
        self.hosts.begin_round(new_sweep=False)

    def offer_seeds(self, start: int, retries_failed: bool) -> int:
        """Queue some of the seeds from this one on, and return how many."""
        seeds = self.seeds[start : start + _SEEDS_AT_ONCE]
        for seed in seeds:
            self.admission.offer(seed, Way(Role.SEED, 0))
        self.admission.flush(retries_failed)
        return len(seeds)

    def feed(self, text: str, priority: float) -> None:
        """A row of the input. Without seeds, its URL sets the scope as a seed would."""
        try:
            url = typed_url(text)
        except ValueError as error:
            self.tally.skip("unparsable")
            self.tally.error("" if "@" in text else flow.hide_secrets(text), flow.hide_secrets(str(error)))
            return
        url = self._credentials.without_secrets(url + (route_of(text.strip()) if self._options.render else ""))
        if not self.seeds:
            self.admission.adopt(url)
        self.admission.feed(url, Role.LINK if self.seeds else Role.SEED, priority)

    def grant(self, room: float, workers: int) -> list[OpenLease]:
        """Leases for what is due. What needs no request is settled instead."""
        if self.frontier.sweep.parked and room > 0 and (self._is_unparking or self._is_idle):
            for name, count in self.frontier.unpark().items():
                self.hosts.count(self.hosts.get(name), count)
            self._is_unparking = self.frontier.sweep.parked > 0
        return self._leasing.grant(room, workers)

    def receive(self, lease: OpenLease) -> None:
        self._leasing.close(lease)
        self._reports.receive(lease, others=len(self._leasing.open))

    def abandon(self) -> None:
        """Take back all that is out. It stays in the frontier."""
        for lease in list(self._leasing.open):
            self._leasing.close(lease)
            for entry in lease.entries:
                self.hosts.put_back(lease.host, entry)

    def take_settled(self) -> list[Settled]:
        return self._outcomes.take()

    def follow(self, resources: Iterable[tuple[Entry, Resource]], are_new: bool = True) -> list[Entry]:
        """Queue what settled URLs lead to. Returns those settled earlier that are now known to be nearer to a seed."""
        redirects = []
        for entry, resource in resources:
            is_barren = are_new and self._count(entry, resource)
            self.following.follow(entry, resource, is_barren)
            if resource.target and are_new:
                redirects.append((entry, resource.target))
        nearer = self.admission.flush()
        for entry, target in redirects:
            self._check_for_loop(entry, target)
        self._outcomes.take()
        return nearer

    def count_left_over(self, is_full: bool) -> None:
        limit = self._options.max_pages_per_host
        if over := sum(host.queued for host in self.hosts if host.pages >= limit):
            self.tally.skip("host_limit", over)
        if is_full and (left := self.waiting - over):
            self.tally.skip("max_pages", left)

    @property
    def waiting(self) -> int:
        return self.hosts.queued + self.frontier.sweep.parked

    @property
    def next_due(self) -> float:
        return 0.0 if self._is_unparking or (self.frontier.sweep.parked and self._is_idle) else self._leasing.next_due()

    @property
    def has_settled(self) -> bool:
        return len(self._outcomes) > 0

    @property
    def is_exhausted(self) -> bool:
        return self._is_idle and not self.frontier.sweep.parked

    @property
    def _is_idle(self) -> bool:
        return not self._leasing.open and self.hosts.is_empty

    def _forget_leases(self) -> None:
        options, outage = self._options, Outage(self._options, self.tally.log)
        self._leasing = Leasing(
            *(options, self.frontier, self.hosts, self._store, self.robots, self._credentials),
            *(self.admission, self._outcomes, outage, self._rendering, self._is_strict),
        )
        self._reports = Reports(
            options,
            self.frontier,
            self.hosts,
            self.robots,
            self._credentials,
            self.admission,
            self.following,
            self._outcomes,
            outage,
            self.tally,
            self._rendering,
            self.paging,
        )

    def _count(self, entry: Entry, resource: Resource) -> bool:
        """Returns whether it is a page that says nothing new."""
        for label, count in resource.skipped.items():
            self.tally.skip(label, count)
        if resource.problem:
            in_part = "" if resource.kind is Kind.UNWANTED else "it was read only in part: "
            self.tally.error(entry.url, in_part + resource.problem)
        if resource.kind not in WITH_BODY:
            return False
        if resource.kind is not Kind.PAGE:
            self.tally.skip("noindex" if resource.kind is Kind.UNINDEXED else "type")
        self.hosts.count_page(self.hosts.get(host_of(entry.url)))
        return self.admission.traps.is_barren(entry.url, resource.gist)

    def _check_for_loop(self, entry: Entry, target: str | None) -> None:
        """A loop gets one more turn, since it may only have been there to set a cookie."""
        chain: list[Entry] = []
        while target and len(chain) < MAX_REDIRECTS and not (chain and chain[-1].id == entry.id):
            step = self.frontier.find([target]).get(target)
            if not step or (step.sweep, step.standing) != (self.frontier.sweep.number, Standing.DONE):
                return
            chain.append(step)
            stored = self._store.versions([step.id]).get(step.id)
            target = stored.latest.target if stored else None
        if chain[-1].id != entry.id:
            return
        if entry.tries or (first := chain[0]).tries:
            self._outcomes.overrule(entry, Failure(Fault.FINAL, "it redirects in a loop", "redirect"))
        else:
            first.standing, first.tries = Standing.QUEUED, 1
            self.frontier.update([first], "standing", "tries")
            self.hosts.count(self.hosts.get(host_of(first.url)), 1, first.priority)
