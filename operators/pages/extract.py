from dataclasses import replace
from typing import Annotated

import polars as pl
from pydantic import Field as Limits

import flow
from operators.pages.selectors import Field, Row, Task, check_selector, pick
from operators.rows.carrying import offering
from operators.rows.failures import failures

_PAGES_BEFORE_A_WARNING = 500


class Extract(flow.Operator):
    """Picks fields from pages with CSS selectors: a row for each page, or for each repeated element.

    A field is the text of the first match, or null. Links are made absolute. The page's other columns come along for a
    reader that names them. A selector that never matches is named in a warning.
    """

    class Options(flow.Options):
        fields: Annotated[dict[str, str], Limits(min_length=1)]
        """A selector for each name, such as `{price = ".price", link = "h3 a::attr(href)"}`. With `rows` it looks
        inside the row's element, and `::text` or `::attr(name)` alone reads that element. A field named `url` takes
        the place of the page's."""
        rows: str | None = None
        """A selector for the element that repeats, such as `article.product`."""

    options: Options
    counters = (flow.Counter("matched", "Rows in which a field was found", by="field"),)

    def plan(self, plan: flow.Plan) -> None:
        self._fields = []
        for name, written in self.options.fields.items():
            try:
                self._fields.append(Field.parse(written))
            except ValueError as error:
                plan.problem(f"fields.{name}: {error}", f"fields.{name}")
        try:
            check_selector(self.options.rows or "*")
        except ValueError as error:
            plan.problem(f"rows: {error}", "rows")
        plan.need("html")
        plan.accept("url")
        own = dict.fromkeys([*["url"] * plan.input.has("url"), *self.options.fields], pl.String)
        plan.output("main", offering(own, plan.input), carries="input")

    def restore(self) -> None:
        self._pages: int = self.state.get("pages", 0)
        self._unmatched: list[str] = self.state.get("unmatched", [])

    def save(self) -> None:
        self.state.put("pages", self._pages)
        self.state.put("unmatched", self._unmatched)

    def start_round(self) -> None:
        self._pages = 0
        self._unmatched = ["rows"] * bool(self.options.rows) + [f"fields.{name}" for name in self.options.fields]

    def take(self, port: str, batch: pl.DataFrame) -> None:
        results = self._pick(batch)
        if failed := {page: result for page, result in enumerate(results) if isinstance(result, str)}:
            self.emit(failures(batch[list(failed)], list(failed.values())), "errors")
        found = [(page, row) for page, rows in enumerate(results) if not isinstance(rows, str) for row in rows]
        fields = pl.DataFrame([row for _, row in found], dict.fromkeys(self.options.fields, pl.String), orient="row")
        pages = pl.Series([page for page, _ in found], dtype=pl.UInt32)
        columns = (fields[name] if name in fields else batch[name].gather(pages) for name in self.wanted())
        self.emit(pl.DataFrame(list(columns)))
        self._note_matches(fields, batch.height)

    def end_round(self) -> None:
        if self._pages:
            self._warn()

    def _pick(self, batch: pl.DataFrame) -> list[list[Row] | str]:
        urls = batch["url"].cast(pl.String) if "url" in batch else [None] * batch.height
        task = Task(self.options.rows, self._fields, list(zip(urls, batch["html"].cast(pl.String), strict=True)))
        size = -(-batch.height // max(1, self.context.workers))
        shares = [replace(task, pages=task.pages[start : start + size]) for start in range(0, batch.height, size)]
        try:
            return [result for results in self.map(pick, shares) for result in results]
        except flow.WorkerLost as error:
            if half := batch.height // 2:
                return self._pick(batch.head(half)) + self._pick(batch.slice(half))
            return [str(error)]

    def _note_matches(self, fields: pl.DataFrame, pages: int) -> None:
        matched = {"rows"} if fields.height else set()
        for column in fields:
            self.counts[f"matched.{column.name}"] += column.count()
            matched |= {f"fields.{column.name}"} if column.count() else set()
        self._unmatched = [option for option in self._unmatched if option not in matched]
        self._pages += pages
        if self._pages - pages < _PAGES_BEFORE_A_WARNING <= self._pages:
            self._warn()

    def _warn(self) -> None:
        selectors = {"rows": self.options.rows} | {f"fields.{name}": css for name, css in self.options.fields.items()}
        pages = f"{self._pages:,} page{'s' * (self._pages != 1)}"
        advice = "compare it with a page's source, as scripts are not run"
        for option in ["rows"] if "rows" in self._unmatched else self._unmatched:
            self.log.warning('%s = "%s" has matched nothing in %s; %s', option, selectors[option], pages, advice)
