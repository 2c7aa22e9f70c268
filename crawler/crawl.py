"""The `crawl` operator."""

import hashlib
from collections.abc import Callable
from importlib.metadata import version
from typing import TYPE_CHECKING, TypeVar

import polars as pl

import flow
from crawler import graph
from crawler.fetching.lease import Recipe, Settings
from crawler.options import CrawlOptions
from crawler.rounds.progress import Stage
from crawler.scheduling.credentials import Credentials, read_certificates
from crawler.scheduling.seeds import read_seeds, seed_file
from crawler.shapes import page_shapes

if TYPE_CHECKING:
    from crawler.rounds.engine import Orders
    from crawler.scheduling.ticket import Ticket

T = TypeVar("T")


class Crawl(flow.LiveOperator):
    """Crawls politely from its seeds, and gives a row for each HTML or text page as it arrives.

    Each round is a whole snapshot: a page that is unchanged, or that fails for a while, comes from the page store.
    `outlinks` has every link as it is seen, `links` the graph among the round's pages, and `changes` the pages that are
    new, changed or removed. Rows of `url` and an optional `priority`, from `input` or `feedback`, join the frontier.
    """

    Options = CrawlOptions
    options: CrawlOptions
    ports = (flow.Port("input", required=False),)
    adapts_to_edits = True
    counters = (
        flow.Counter("pages", "Pages in this round", "level"),
        flow.Counter("frontier", "URLs waiting", "level"),
        flow.Counter("hosts", "Hosts", "level"),
        flow.Counter("requests", "Requests"),
        flow.Counter("retries", "Retries"),
        flow.Counter("bytes", "Bytes fetched"),
        flow.Counter("changed", "Pages new or changed"),
        flow.Counter("removed", "Pages removed"),
        flow.Counter("statuses", "Answers by status", by="status"),
        flow.Counter("skipped", "URLs skipped", by="reason"),
    )
    tables = (flow.Table("hosts", "Hosts"),)

    def plan(self, plan: flow.Plan) -> None:
        options = self.options
        for name, shape in page_shapes(self.name).items():
            plan.output(name, shape)
        if plan.inputs:
            plan.need("url")
            plan.accept("priority")
        if not options.seeds and not (plan.inputs and (plan.input.columns or plan.input.origin)):
            plan.refuse('it needs seeds, such as seeds = ["https://example.org/"]', "seeds")
        if options.revisit is not None or (options.rounds or 1) > 1:
            plan.repeat()
        self._seeds = _checked(plan, "seeds", lambda: read_seeds(options.seeds, plan.folder))
        if path := seed_file(options.seeds, plan.folder):
            plan.files_read.append(path)
            plan.watch("seeds", hashlib.sha256("\n".join(self._seeds).encode()).hexdigest())
        self._credentials = _checked(plan, "hosts", lambda: Credentials(options, self._seeds))
        ca_file = options.ca_file
        self._certificates = _checked(plan, "ca_file", lambda: read_certificates(ca_file)) if ca_file else None

    def restore(self) -> None:
        from crawler.rounds.books import Books
        from crawler.rounds.engine import Engine

        self._books = Books(self, self.options, self._credentials)
        self._engine = Engine(self, self._books, self._settings(), self._seeds)
        if self.context.edited:
            self._books.progress.owes_sweep = self._books.progress.may_shrink = True
        self._show()

    def save(self) -> None:
        self._books.save()

    def start_round(self) -> None:
        self._engine.start_round()
        self._show()

    def take(self, port: str, batch: pl.DataFrame) -> None:
        priority = pl.col("priority").cast(pl.Float64, strict=False) if "priority" in batch else pl.lit(0.0)
        rows = batch.select(pl.col("url").cast(pl.String), priority.fill_nan(0).fill_null(0).clip(-1e15, 1e15))
        self._engine.feed(rows.unique(maintain_order=True).rows())

    async def produce(self, live: flow.Live) -> None:
        from crawler.rounds.drive import drive

        await drive(live, self._step)

    def end_round(self) -> None:
        self._engine.end_round()

    def work(self) -> bool:
        more = self._engine.work()
        self._show()
        return more

    def answer(self) -> None:
        if self.wanted("links"):
            for links in graph.among(self._engine.snapshot.links, self._books.store.redirects()):
                self.emit(links, "links")

    def commit_round(self) -> None:
        self._engine.commit_round()

    def next_round_after(self, rounds: int) -> float | None:
        options = self.options
        is_last = options.revisit is None if options.rounds is None else rounds >= options.rounds
        # Seeds that were added during a rest do not wait for it to end.
        return None if is_last else 0.0 if self._books.progress.owes_sweep else options.revisit or 0.0

    def export(self) -> None:
        from crawler.rounds.snapshot import packed_links

        if not self.context.wanted.keys() & {"main", "outlinks", "links"}:
            raise flow.FlowError(f'"{self.name}" keeps its pages and their links; give its other outputs a `write`')
        packed = self.state.spool("~exported links")
        for pages in self._engine.closing.stored_pages():
            if self.wanted():
                self.emit(self._engine.snapshot.rows(pages))
            elif self.wanted("outlinks"):
                self.emit(graph.outlinks(packed_links(pages)), "outlinks")
            else:
                packed.append(packed_links(pages))
        for links in graph.among(packed, self._books.store.redirects()):
            self.emit(links, "links")

    def table(self, name: str) -> pl.DataFrame:
        from crawler.scheduling.host_table import host_table

        return host_table(self._books.schedule.hosts.values(), self.options.max_pages_per_host)

    def _step(self, returned: "list[Ticket]", finishing: bool) -> "Orders":
        orders = self._engine.step(returned, finishing)
        self._show()
        return orders

    def _show(self) -> None:
        progress, schedule = self._books.progress, self._books.schedule
        waiting = 0 if progress.swept else schedule.queued + progress.parked
        self.counts.update(pages=progress.pages, frontier=waiting, hosts=len(schedule.hosts))
        expected = max(progress.pages + waiting, progress.published if progress.stage is not Stage.DONE else 0)
        self.progress = (progress.pages, min(expected, self.options.max_pages or expected)) if expected else None

    def _settings(self) -> Settings:
        options = self.options
        contact = f" (+{options.contact})" if options.contact else ""
        anchors = any("anchor" in self.wanted(output) for output in ("outlinks", "links"))
        return Settings(
            user_agent=options.user_agent or f"flow/{version('flowmine')}{contact}",
            timeout=options.timeout,
            max_size=options.max_size,
            recipe=Recipe(options.follow, options.robots, anchors),
            allow_private=options.allow_private,
            ca_certificates=self._certificates,
            proxy=options.proxy.get_secret_value() if options.proxy else None,
        )


def _checked(plan: flow.Plan, option: str, read: Callable[[], T]) -> T:
    try:
        return read()
    except (flow.FlowError, OSError) as error:
        plan.refuse(str(error), option)
