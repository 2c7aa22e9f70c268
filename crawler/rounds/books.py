"""The records that every step of a crawl works on."""

import polars as pl

import flow
from crawler.options import CrawlOptions
from crawler.rounds.progress import Progress
from crawler.scheduling.credentials import Credentials
from crawler.scheduling.frontier import Frontier
from crawler.scheduling.schedule import Schedule
from crawler.shapes import ERROR_COLUMNS
from crawler.storage.store import PageStore

_ERRORS_KEPT = 100_000


class Books:
    def __init__(self, operator: flow.Operator, options: CrawlOptions, credentials: Credentials) -> None:
        self.options = options
        self.credentials = credentials
        self.state = operator.state
        self.counts = operator.counts
        self.log = operator.log
        self.progress = Progress.load(self.state)
        self.frontier = Frontier(self.state)
        self.store = PageStore(self.state)
        self.schedule = Schedule(self.state, options, credentials, has_run=self.progress.stamp > 0)
        self.errors = self.state.spool("errors")
        """The round's errors, to be emitted again if it is redone."""
        self._emit = operator.emit
        self._new_errors: list[tuple[str, str]] = []

    @property
    def room(self) -> float:
        """How many more pages the snapshot can take."""
        return (self.options.max_pages or float("inf")) - self.progress.pages

    def skip(self, reason: str, count: int = 1) -> None:
        self.counts[f"skipped.{reason}"] += count

    def error(self, url: str, reason: str) -> None:
        self._new_errors.append((url, reason))
        self.progress.first_error = self.progress.first_error or f"{url}: {reason}"

    def emit_errors(self) -> None:
        if self._new_errors:
            rows, self._new_errors = pl.DataFrame(self._new_errors, ERROR_COLUMNS, orient="row"), []
            self._emit(rows, "errors")
            if len(self.errors) < _ERRORS_KEPT:
                self.errors.append(rows)

    def save(self) -> None:
        self.progress.save(self.state)
        self.schedule.save()
