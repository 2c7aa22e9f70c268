"""How a URL gets into the frontier, or is counted as skipped."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from crawler.fetching.lease import Role
from crawler.rounds.books import Books
from crawler.rounds.progress import Stage
from crawler.scheduling.frontier import Entry, Standing, Way
from crawler.scheduling.scope import Scope
from crawler.web.urls import host_of

_REMEMBERED = 200_000
_LONGEST_REMEMBERED = 300
_REFUSED, _UNSEEN = -1, 1 << 60


class Intake:
    """Offers gather until `flush`, so that a step's links cost a few statements."""

    def __init__(self, books: Books, seeds: list[str]) -> None:
        self._books = books
        self._seeds = seeds
        self._offers: dict[str, Way] = {}
        self._fed: set[str] = set()
        self._depths: dict[str, int] = {}
        """Most links lead to a URL met a moment ago, and stop here."""
        books.state.sql("CREATE TABLE IF NOT EXISTS @roots (url TEXT PRIMARY KEY)")
        roots = [url for (url,) in books.state.sql("SELECT url FROM @roots")]
        self.scope = Scope(books.options, [*seeds, *roots])
        for url in roots:
            books.credentials.trust_like(url)

    def begin_sweep(self) -> None:
        self._books.state.sql("DELETE FROM @roots")
        self.scope = Scope(self._books.options, self._seeds)
        self._depths.clear()

    def adopt(self, root: str) -> None:
        """Widen the scope for this sweep, as if this were a seed."""
        self._books.credentials.trust_like(root)
        if self.scope.add(root):
            self._books.state.sql("INSERT OR IGNORE INTO @roots VALUES (?)", (root,))
            self._depths.clear()

    def offer_links(self, urls: Iterable[str], depth: int) -> None:
        depths = self._depths
        if len(depths) > _REMEMBERED:
            depths.clear()
        if nearer := [url for url in urls if depths.get(url, _UNSEEN) > depth]:
            way = Way(Role.LINK, depth)
            for url in nearer:
                refusal = self.offer(url, way)
                if len(url) < _LONGEST_REMEMBERED:
                    depths[url] = depth if refusal is None or self.scope.too_deep(depth) else _REFUSED

    def offer(self, url: str, way: Way) -> str | None:
        """Returns the reason if the URL is skipped."""
        refusal = self.scope.refusal(url, way.role) or self.scope.too_deep(way.depth)
        if not refusal and way.role is not Role.SEED and self._books.credentials.would_log_out(url):
            refusal = "logout"
        if refusal:
            self._books.skip(refusal)
        elif (other := self._offers.get(url)) is None:
            self._offers[url] = way
        else:
            priority = _higher(way.priority, other.priority)
            self._offers[url] = Way(max(way.role, other.role), min(way.depth, other.depth), priority, other.hops)
        return refusal

    def feed(self, url: str, role: Role, priority: float) -> None:
        """A URL from the operator's input. A new one has depth 0, and a known one keeps its own."""
        self._fed.add(url)
        self.offer(url, Way(role, 0, priority))

    def flush(self) -> list[Entry]:
        """Returns the settled URLs that have turned out to be nearer to a seed."""
        books, offers, fed = self._books, self._offers, self._fed
        self._offers, self._fed = {}, set()
        if not offers:
            return []
        known, new = books.frontier.find(offers), defaultdict(list)
        for url, way in offers.items():
            if url not in known:
                new[way].append(url)
        for way, urls in new.items():
            books.frontier.add(urls, way, books.progress.sweep)
            for name, count in Counter(map(host_of, urls)).items():
                books.schedule.count(books.schedule.host(name), count, way.priority)
        changed, nearer = [], []
        for url, entry in known.items():
            before = (entry.sweep, entry.standing, entry.role, entry.priority, depth := entry.depth)
            self._meet_again(entry, offers[url], url in fed)
            if before != (entry.sweep, entry.standing, entry.role, entry.priority, entry.depth):
                changed.append(entry)
            if entry.depth < depth and entry.standing in (Standing.DONE, Standing.FAILED):
                nearer.append(entry)
        books.frontier.update(changed, "sweep", "standing", "role", "depth", "priority", "hops", "tries")
        return nearer

    def _meet_again(self, entry: Entry, way: Way, is_fed: bool) -> None:
        progress, host = self._books.progress, self._books.schedule.host(host_of(entry.url))
        is_new = entry.sweep != progress.sweep
        was_queued = not is_new and entry.standing == Standing.QUEUED
        if is_new:
            entry.sweep, entry.role, entry.depth, entry.hops, entry.tries = (
                progress.sweep,
                way.role,
                way.depth,
                way.hops,
                0,
            )
            entry.standing = Standing.PARKED if entry.checked is None else Standing.QUEUED
            progress.parked += entry.checked is None
        if entry.standing == Standing.PARKED and (is_fed or way.role >= Role.SITEMAP):
            entry.standing, progress.parked = Standing.QUEUED, progress.parked - 1
        elif entry.standing >= Standing.FAILED and self._deserves_retry(entry, way.role):
            entry.standing, entry.tries = Standing.QUEUED, 0
        entry.role, entry.priority = max(entry.role, way.role), _higher(entry.priority, way.priority)
        entry.depth = entry.depth if is_fed else min(entry.depth, way.depth)
        if leased := host.out.get(entry.id):
            leased.role, leased.depth = entry.role, entry.depth
        if entry.standing == Standing.QUEUED:
            self._books.schedule.count(host, int(not was_queued), entry.priority)

    def _deserves_retry(self, entry: Entry, role: Role) -> bool:
        """A seed is tried in every round, and what was dropped as a link may be read as a sitemap."""
        progress = self._books.progress
        is_due_seed = role is Role.SEED and progress.stage is Stage.SEEDING and not progress.is_redone
        return (is_due_seed or entry.role < Role.SITEMAP <= role) and entry.emitted != progress.stamp


def _higher(one: float, other: float) -> float:
    """Zero stands for no priority, so it does not outrank a negative one."""
    return max(one, other) if one and other else one or other
