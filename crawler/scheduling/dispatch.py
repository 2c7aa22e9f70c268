"""Cutting the frontier into leases."""

import math
import time
from collections import deque
from itertools import groupby

from crawler.fetching.lease import Lease, Request, Role, Settings
from crawler.rounds.books import Books
from crawler.scheduling.frontier import Entry
from crawler.scheduling.host import Host, now
from crawler.scheduling.outage import Outage
from crawler.scheduling.ticket import Ticket
from crawler.storage.store import Versions, within
from crawler.web.urls import host_of

ROBOTS_LIFETIME = 86_400.0
LEASES_FOR_A_WORKER = 512

_URLS_FOR_A_WORKER = 384
"""Beyond this, leases hold one URL each. It bounds what arrives while the flow downstream is stalled."""
_LONGEST_LEASE = 48
_STORED_BYTES_IN_A_LEASE = 2_000_000
_SECONDS_IF_PACED, _SECONDS_IF_NOT = 0.1, 1.0
_RECALLED_AT_ONCE = 200


class Dispatch:
    def __init__(self, books: Books, settings: Settings, outage: Outage, is_steered: bool) -> None:
        self.tickets: set[Ticket] = set()
        self.recalled: list[Entry] = []
        """URLs to settle from the store: fetched already, or on a host that is given up."""
        self.losses: dict[int, int] = {}
        """How many workers were lost while they held each URL."""
        self.suspects: deque[Entry] = deque()
        """URLs to be fetched with nothing else in flight, which shows whether they are what kills workers."""
        self._books = books
        self._settings = settings
        self._outage = outage
        self._is_strict = is_steered and books.options.max_pages is not None
        self._in_flight = 0
        books.state.sql("CREATE TABLE IF NOT EXISTS @robots (origin TEXT PRIMARY KEY, fetched_at REAL, body BLOB)")

    def keep_robots(self, url: str, body: bytes) -> None:
        self._books.state.sql("INSERT OR REPLACE INTO @robots VALUES (?, ?, ?)", (_origin(url), time.time(), body))

    def forget_robots(self) -> None:
        self._books.state.sql("DELETE FROM @robots")

    def grant(self, workers: int) -> list[Ticket]:
        if self._is_isolating:
            return [] if self.tickets else self._grant_suspect()
        granted = self._grant_probes()
        hosts = self._books.schedule.due_hosts(self._is_strict)
        while self._may_grant(workers) and (host := next(hosts, None)):
            top = host.top
            while host.leases < host.slots and self._may_grant(workers) and (ticket := self._cut(host, workers)):
                granted.append(ticket)
                if self._is_strict and host.top < top:
                    break
        return granted

    def close(self, ticket: Ticket) -> None:
        host = ticket.host
        self.tickets.remove(ticket)
        self._in_flight -= len(ticket.entries)
        host.in_flight -= len(ticket.entries)
        host.leases -= 1
        host.awaits_robots &= ticket.lease.robots is not None
        if ticket.report is None or any(visit.latency is not None for visit in ticket.report.visits):
            host.answered = max(host.answered, ticket.returned or now())
        self._books.schedule.touch(host)

    def next_due(self) -> float:
        if self._is_isolating:
            return math.inf if self.tickets else self._host_of(self.suspects[0]).due
        return min(self._books.schedule.next_due(), self._outage.next_probe)

    @property
    def _is_isolating(self) -> bool:
        return bool(self.suspects) or (len(self.tickets) == 1 and next(iter(self.tickets)).is_alone)

    def _may_grant(self, workers: int) -> bool:
        has_room = self._books.room > self._in_flight + len(self.recalled)
        return has_room and len(self.tickets) < LEASES_FOR_A_WORKER * workers and len(self.recalled) < _RECALLED_AT_ONCE

    def _cut(self, host: Host, workers: int) -> Ticket | None:
        books = self._books
        room = int(min(books.schedule.available(host), books.room - self._in_flight - len(self.recalled)))
        if room <= 0:
            return None
        size = min(room, _RECALLED_AT_ONCE if host.given_up else self._size(host, workers))
        waiting = books.frontier.next_of(host.name, books.progress.sweep, size + 1, host.out)
        robots = b"" if host.given_up else self._robots(waiting[0].url)
        is_doubted = any(entry.id in self.losses for entry in waiting)
        entries = self._alike(host, waiting[: 1 if robots is None or is_doubted else size])
        versions = self._versions(entries)
        del entries[within(_STORED_BYTES_IN_A_LEASE, (entry.id for entry in entries), versions) :]
        host.top = max(0.0, waiting[len(entries)].priority) if len(waiting) > len(entries) else 0.0
        host.out |= {entry.id: entry for entry in entries}
        if robots is not None and self._is_recalled(host, entries[0]):
            self.recalled += entries
            return None
        return self._issue(host, [_request(e, versions.get(e.id)) for e in entries], robots, entries, versions)

    def _alike(self, host: Host, entries: list[Entry]) -> list[Entry]:
        """The first entries that can share a lease."""
        _, first = next(groupby(entries, lambda entry: (entry.url.startswith("https"), self._is_recalled(host, entry))))
        return list(first)

    def _is_recalled(self, host: Host, entry: Entry) -> bool:
        return bool(host.given_up) or ((entry.checked or 0) >= self._books.progress.fresh_from and not entry.tries)

    def _versions(self, entries: list[Entry]) -> dict[int, Versions]:
        fetched = [entry.id for entry in entries if entry.fetched_at]
        return self._books.store.versions(fetched) if fetched else {}

    def _size(self, host: Host, workers: int) -> int:
        """As many URLs as fit in a lease's time, leaving some for the host's other connections and for other hosts."""
        if host.strikes or self._is_strict:
            return 1
        in_time = _seconds(host) / (host.gap + host.latency + 1e-6)
        own_share = math.ceil((host.queued - len(host.out)) / (host.slots - host.leases))
        shared = min((_URLS_FOR_A_WORKER * workers - self._in_flight) / 8, (self._books.room - self._in_flight) / 16)
        return max(1, int(min(_LONGEST_LEASE, in_time, own_share, shared)))

    def _robots(self, url: str) -> bytes | None:
        if not self._books.options.robots:
            return b""
        query = "SELECT body FROM @robots WHERE origin = ? AND abs(? - fetched_at) < ?"
        rows = self._books.state.sql(query, (_origin(url), time.time(), ROBOTS_LIFETIME))
        return rows[0][0] if rows else None

    def _grant_suspect(self) -> list[Ticket]:
        host = self._host_of(self.suspects[0])
        if host.due > now():
            return []
        entry = self.suspects.popleft()
        versions = self._versions([entry])
        ticket = self._issue(
            host, [_request(entry, versions.get(entry.id))], self._robots(entry.url), [entry], versions
        )
        ticket.is_alone = True
        return [ticket]

    def _grant_probes(self) -> list[Ticket]:
        witnesses = {url: self._books.schedule.host(name) for name, url in self._outage.probes().items()}
        free = {url: host for url, host in witnesses.items() if not host.leases and host.answered + host.gap <= now()}
        return [self._issue(host, [Request(url, Role.LINK)], None, [], {}) for url, host in free.items()]

    def _issue(
        self,
        host: Host,
        requests: list[Request],
        robots: bytes | None,
        entries: list[Entry],
        versions: dict[int, Versions],
    ) -> Ticket:
        books = self._books
        lease = Lease(self._settings, books.credentials.access(host.name), requests, robots, host.gap, _seconds(host))
        self.tickets.add(ticket := Ticket(host, lease, entries, versions))
        self._in_flight += len(entries)
        host.in_flight += len(entries)
        host.leases += 1
        host.awaits_robots |= robots is None
        books.schedule.touch(host)
        return ticket

    def _host_of(self, entry: Entry) -> Host:
        return self._books.schedule.host(host_of(entry.url))


def _request(entry: Entry, versions: Versions | None) -> Request:
    validators = (versions.latest.etag, versions.latest.modified) if versions else ()
    return Request(entry.url, Role(entry.role), *validators)


def _seconds(host: Host) -> float:
    """A page waits for the rest of its lease, so at a polite rate leases are short."""
    return _SECONDS_IF_PACED if host.gap else _SECONDS_IF_NOT


def _origin(url: str) -> str:
    return url[: url.index("/", len("https://"))]
