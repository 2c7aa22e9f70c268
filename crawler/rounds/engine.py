"""A crawl's rounds, as a series of short synchronous steps. A checkpoint can fall between any two."""

import math
from collections import deque
from dataclasses import dataclass, field

import flow
from crawler.fetching.lease import Role, Settings
from crawler.rounds.books import Books
from crawler.rounds.closing import Closing
from crawler.rounds.progress import Stage
from crawler.rounds.returns import Returns
from crawler.rounds.settlement import Settlement
from crawler.rounds.snapshot import Snapshot
from crawler.scheduling.dispatch import Dispatch
from crawler.scheduling.frontier import Way
from crawler.scheduling.host import now
from crawler.scheduling.intake import Intake
from crawler.scheduling.outage import Outage
from crawler.scheduling.ticket import Ticket
from crawler.web.urls import typed_url

_SEEDS_AT_ONCE = 10_000
_BYTES_IN_A_STEP = 8_000_000


@dataclass
class Orders:
    """What to do after a step."""

    tickets: list[Ticket] = field(default_factory=list)
    wake_at: float = 0.0
    """When the next step is due, unless a lease comes back first."""
    is_over: bool = False


class Engine:
    def __init__(self, operator: flow.Operator, books: Books, settings: Settings, seeds: list[str]) -> None:
        self.books = books
        self.snapshot = Snapshot(operator, books, settings.recipe)
        self.closing = Closing(books, self.snapshot)
        self._operator = operator
        self._settings = settings
        self._seeds = seeds
        self._progress = books.progress
        self._intake = Intake(books, seeds)
        self._settlement = Settlement(books, self._intake, self.snapshot)
        self._last_step = 0.0
        self._is_unparking = False
        self._returned: deque[Ticket] = deque()
        self._reset_leasing()

    def start_round(self) -> None:
        books, progress, round = self.books, self._progress, self._operator.round
        is_redone = progress.is_redone = round.number == progress.fetching_round
        progress.stamp, progress.pages, progress.offline = progress.stamp + 1, 0, round.offline
        books.store.drop_nothing()
        self.snapshot.links.clear()
        self._reset_leasing()
        self._last_step = 0.0
        if not is_redone or progress.owes_sweep:
            progress.first_error = None
            books.errors.clear()
        for errors in books.errors:
            self._operator.emit(errors, "errors")
        if round.offline:
            progress.enter(Stage.FETCHING)
            return
        is_revisit = progress.swept and not is_redone
        if is_revisit or progress.owes_sweep:
            self._begin_sweep(is_revisit)
        elif not is_redone:
            books.schedule.begin_round(new_sweep=False)
            progress.elapsed = 0.0
        progress.fetching_round = round.number
        progress.enter(Stage.COMPACTING)

    def feed(self, rows: list[tuple[str | None, float]]) -> None:
        """Without seeds, the URLs of the input set the scope as seeds would."""
        for text, priority in rows if not self._progress.offline else ():
            try:
                url = typed_url(text or "")
            except ValueError as error:
                self.books.skip("unparsable")
                self.books.error("" if "@" in (text or "") else text or "", str(error))
                continue
            if not self._seeds:
                self._intake.adopt(url)
            self._intake.feed(url, Role.LINK if self._seeds else Role.SEED, priority)
        self._settlement.flush()

    def step(self, returned: list[Ticket], finishing: bool) -> Orders:
        progress = self._progress
        self._returned += returned
        self._settle_some()
        if self._returned:
            return Orders()
        if progress.stage is Stage.FETCHING:
            progress.elapsed += now() - (self._last_step or now())
            self._last_step = now()
        time_left = (self.books.options.max_time or math.inf) - progress.elapsed
        if finishing or self._is_offline or (time_left <= 0 and progress.stage is Stage.FETCHING):
            self._returns.abandon()
            return Orders(is_over=True)
        if progress.stage is not Stage.FETCHING:
            self._prepare()
            return Orders()
        orders = self._dispatch_due()
        if orders.is_over:
            self._returns.abandon()  # a probe of the network may still be out
        orders.wake_at = min(orders.wake_at, now() + time_left)
        return orders

    def end_round(self) -> None:
        books, progress = self.books, self._progress
        progress.offline = self._is_offline
        if not progress.offline:
            progress.swept = (
                progress.stage is Stage.FETCHING and self._is_exhausted and (books.room <= 0 or not progress.parked)
            )
            self._count_left_over()
        try:
            self.closing.check()
        except flow.Withheld:
            if not progress.offline:
                books.store.discard_drafts()
                progress.swept, progress.fetching_round = True, 0
            progress.enter(Stage.DONE)
            raise
        progress.enter(Stage.CLOSING)

    def work(self) -> bool:
        progress = self._progress
        if progress.stage is Stage.CLOSING and not self.closing.close():
            progress.enter(
                Stage.PRUNING if progress.swept and not progress.offline and progress.sweep > 1 else Stage.DONE
            )
        elif progress.stage is Stage.PRUNING:
            cursor = self.books.frontier.prune(progress.cursor, progress.sweep)
            progress.stage, progress.cursor = (Stage.PRUNING, cursor) if cursor else (Stage.DONE, 0)
        return progress.stage in (Stage.CLOSING, Stage.PRUNING)

    def commit_round(self) -> None:
        progress = self._progress
        self.books.store.commit()
        self.snapshot.links.clear()
        self.books.errors.clear()
        progress.published = progress.pages
        progress.may_shrink &= progress.owes_sweep or progress.offline or not progress.swept

    @property
    def _is_offline(self) -> bool:
        """A round can begin in one run and end in another, and only one of them need be offline."""
        return self._progress.offline or self._operator.round.offline

    @property
    def _is_exhausted(self) -> bool:
        is_idle = not (self._dispatch.tickets or self._dispatch.suspects)
        return self.books.room <= 0 or (is_idle and self.books.schedule.is_empty)

    def _reset_leasing(self) -> None:
        books, outage = self.books, Outage(self.books.options, self.books.log)
        self._dispatch = Dispatch(books, self._settings, outage, is_steered=bool(self._operator.context.inputs))
        self._returns = Returns(books, self._dispatch, self._settlement, outage)

    def _begin_sweep(self, is_revisit: bool) -> None:
        progress = self._progress
        progress.sweep += 1
        progress.swept, progress.owes_sweep, progress.parked, progress.elapsed = False, False, 0, 0.0
        if is_revisit:
            progress.fresh_from = progress.sweep
        self._dispatch.forget_robots()
        self._intake.begin_sweep()
        self.books.schedule.begin_round(new_sweep=True)

    def _settle_some(self) -> None:
        weight = 0
        while self._returned and weight < _BYTES_IN_A_STEP:
            ticket = self._returned.popleft()
            weight += ticket.weight
            self._returns.receive(ticket)
        self._settlement.flush()

    def _prepare(self) -> None:
        progress, store = self._progress, self.books.store
        if progress.stage is Stage.COMPACTING:
            if segment := store.next_wasteful(progress.cursor):
                store.evacuate(segment)
                progress.cursor = segment
            else:
                progress.enter(Stage.REPLAYING)
        elif progress.stage is Stage.REPLAYING:
            if not self.closing.replay():
                progress.enter(Stage.SEEDING)
        elif seeds := self._seeds[progress.cursor : progress.cursor + _SEEDS_AT_ONCE]:
            for seed in seeds:
                self._intake.offer(seed, Way(Role.SEED, 0))
            self._settlement.admit()
            progress.cursor += len(seeds)
        else:
            progress.enter(Stage.FETCHING)

    def _dispatch_due(self) -> Orders:
        books, dispatch = self.books, self._dispatch
        if books.progress.parked and books.room > 0 and (self._is_unparking or self._is_exhausted):
            self._unpark()
            return Orders()
        tickets = dispatch.grant(max(1, self._operator.context.workers))
        if dispatch.recalled:
            self._settlement.recall(dispatch.recalled)
            dispatch.recalled = []
            self._settlement.flush()
            return Orders(tickets)
        return Orders(tickets, dispatch.next_due(), is_over=self._is_exhausted)

    def _unpark(self) -> None:
        books = self.books
        for name, count in books.frontier.unpark(books.progress.sweep).items():
            books.schedule.count(books.schedule.host(name), count)
            books.progress.parked -= count
        self._is_unparking = books.progress.parked > 0

    def _count_left_over(self) -> None:
        books = self.books
        limit = books.options.max_pages_per_host
        if over := sum(host.queued for host in books.schedule.hosts.values() if host.pages >= limit):
            books.skip("host_limit", over)
        if books.room <= 0 and (left := books.schedule.queued + books.progress.parked - over):
            books.skip("max_pages", left)
