import time
from collections.abc import Mapping
from typing import Any

import polars as pl

import flow
from operators.dipre.announced import Announced
from operators.dipre.growth import MAX_OCCURRENCES, Growth
from operators.dipre.library import Library, Slices
from operators.dipre.modes import Classic, Default, Mode, Saved
from operators.dipre.options import DipreOptions, read_relation
from operators.dipre.report import Report, schemas
from operators.dipre.saved import read_patterns
from operators.dipre.store import Store
from operators.dipre.visits import find_leads

MAX_PAGE = 20_000_000
_LEADS = pl.Schema({"url": pl.String, "priority": pl.Float64})
_FEW_PAGES = 200
_SHARE_OF_TIME = 0.05


class Dipre(flow.Operator):
    """Grows a relation, such as books and their authors, from a few examples and the pages that list them.

    `main` gives the tuples at each round's end, surest first, with their evidence in `occurrences` and the patterns
    behind them in `learned`. `found` and `patterns` give provisional ones while pages still arrive. `leads` has the
    links on pages that give tuples, with priorities, for a crawl's `feedback`.
    """

    Options = DipreOptions
    options: DipreOptions

    counters = (
        flow.Counter("pages", "Pages stored in this round", "level"),
        flow.Counter("tuples", "Tuples believed", "level"),
        flow.Counter("patterns", "Patterns accepted", "level"),
        flow.Counter("seeds_seen", "Examples seen on some page", "level"),
    )
    tables = (
        flow.Table("tuples", "Tuples", detail="evidence"),
        flow.Table("patterns", "Patterns"),
        flow.Table("growth", "Growth by iteration", chart=("iteration", "tuples")),
    )

    def plan(self, plan: flow.Plan) -> None:
        fields, self._saved = read_patterns(self.options.patterns, plan) if self.options.patterns else ((), [])
        self._relation = read_relation(self.options, plan, fields)
        self._schemas = schemas(self._relation.fields)
        plan.need("url", "html")
        for output, schema in self._schemas.items():
            plan.output(output, schema)
        plan.output("found", self._schemas["main"])
        plan.output("patterns", self._schemas["learned"])
        plan.output("leads", _LEADS)

    def restore(self) -> None:
        self._store = Store(self.state)
        self._announced = Announced(self.state)
        self._results = {output: self.state.spool(output, schema) for output, schema in self._schemas.items()}
        self._resume()

    def start_round(self) -> None:
        self.state.put("round starts after", self._store.last)
        self.state.put("phase", "open")
        self._announced.clear()
        self._resume()

    def _resume(self) -> None:
        """The provisional relation lives in memory. After a restart it is grown again from the stored pages."""
        self._library = Library(self._store, self.state.get("round starts after", 0), self._relation, self.map)
        self._growth = self._new_growth(self._library)
        self._report: Report | None = None
        self._slices: Slices[None] | None = None
        self._rested = 0.0

    def take(self, port: str, batch: pl.DataFrame) -> None:
        pages = batch.select(pl.col("url", "html").cast(pl.String)).drop_nulls()
        is_huge = pl.col("html").str.len_bytes() > MAX_PAGE
        for url in pages.filter(is_huge)["url"]:
            self.reject(url, f"the page is larger than {MAX_PAGE // 10**6} MB")
        if (pages := pages.filter(~is_huge)).height:
            self._store.add(pages)
        self.counts["pages"] = self._store.last - self._library.after

    def end_round(self) -> None:
        self.state.put("phase", "closing")

    def work(self) -> bool:
        if self._slices is None:
            if self.state.get("phase") == "closing":
                self._slices = self._conclude()
            elif self._is_due():
                self._slices = self._keep_up()
            else:
                return False
        if next(self._slices, self) is self:
            self._slices = None
        return True

    def _is_due(self) -> bool:
        """New pages are met at once while they are few, and later in groups, so that growing stays a small cost."""
        met, waiting = self._growth.through - self._library.after, self._store.last - self._growth.through
        is_rested = time.monotonic() >= self._rested
        return self.state.get("phase") == "open" and waiting > 0 and (met < _FEW_PAGES or waiting >= met or is_rested)

    def _keep_up(self) -> Slices[None]:
        started = time.monotonic()
        yield from self._growth.advance(self._store.last)
        yield from self._publish(Report.of(self._relation, self._growth))
        self._rested = started + (time.monotonic() - started) / _SHARE_OF_TIME

    def _conclude(self) -> Slices[None]:
        """Grow the relation again from the examples, so that it does not depend on the order in which pages came."""
        after = self._library.after
        self._store.drop_through(after)
        pages = self.counts["pages"] = self._store.count(after)
        if pages != self._store.last - after:  # a page came twice, so what was read from its first version is void
            self._library.keep_only(())
        growth = self._growth = self._new_growth(self._library)
        yield from growth.advance(self._store.last)
        report = Report.of(self._relation, growth)
        yield from self._publish(report)
        for output, spool in self._results.items():
            spool.clear()
            spool.append(report.table(output))
        for url, reason in sorted(self._library.unreadable.items()):
            self.reject(url, reason)
        if growth.is_full:
            mend = 'it has probably drifted: give `fields`, fewer `iterations` or mode = "default"'
            self.log.warning("stopped learning, as its tuples occur over %s times; %s", f"{MAX_OCCURRENCES:,}", mend)
        if reasons := report.explanation(pages):
            self.log.warning("found nothing beyond its examples:\n%s", "\n".join(f"  - {reason}" for reason in reasons))
        self.state.put("phase", "done")
        self._resume()

    def _publish(self, report: Report) -> Slices[None]:
        self._report, beliefs = report, report.beliefs
        self.counts.update(tuples=len(beliefs), patterns=len(report.verdict.patterns), seeds_seen=len(report.seen))
        if self.wanted("found"):
            self.emit(self._announced.news("found", report.tuples, self._relation.fields), "found")
        if self.wanted("patterns"):
            self.emit(self._announced.news("patterns", report.table("learned"), ["url_prefix", "rule"]), "patterns")
        if self.wanted("leads"):
            yield from self._lead_on({evidence.match.url for belief in beliefs for evidence in belief.evidence})

    def _lead_on(self, paying: set[str]) -> Slices[None]:
        pages = pl.DataFrame({"url": sorted(paying)}, {"url": pl.String}).filter(pl.col("url").str.contains("^https?:"))
        fresh = self._announced.unsent("leads", pages, ["url"])
        visited = yield from self._library.visit(find_leads, [(url, []) for url in fresh["url"]])
        self._announced.news("leads", fresh, ["url"])
        self.emit(pl.DataFrame([lead for _, leads in visited for lead in leads], _LEADS, orient="row"), "leads")

    def answer(self) -> None:
        for output, spool in self._results.items():
            for batch in spool if self.wanted(output) else ():
                self.emit(batch, output)

    def export(self) -> None:
        """In mid-round, this round's pages are mined together with those of the last that have not come again yet."""
        tables = {output: spool.scan().collect() for output, spool in self._results.items()}
        if self.state.get("phase") != "done":
            growth = self._new_growth(Library(self._store, 0, self._relation, self.map))
            list(growth.advance(self._store.last))
            tables = {output: Report.of(self._relation, growth).table(output) for output in tables}
        for output, table in (tables | {"found": tables["main"], "patterns": tables["learned"]}).items():
            self.emit(table, output)

    def table(self, name: str) -> pl.DataFrame:
        if name == "patterns":
            return self._present("learned").drop("rule")
        tuples = self._present("main")
        if name == "tuples":
            return tuples
        by_iteration = tuples.group_by("iteration").agg(new=pl.len()).sort("iteration")
        return by_iteration.with_columns(tuples=pl.col("new").cum_sum())

    def detail(self, name: str, row: Mapping[str, Any]) -> pl.DataFrame:
        fields = self._relation.fields
        values = tuple(str(row.get(field)) for field in fields)
        if report := self._live_report():
            return report.occurrences([belief for belief in report.beliefs if belief.values == values]).drop(fields)
        is_same = (pl.col(field) == value for field, value in zip(fields, values, strict=True))
        return self._results["occurrences"].scan().filter(is_same).drop(fields).collect()

    def _present(self, output: str) -> pl.DataFrame:
        report = self._live_report()
        return report.table(output) if report else self._results[output].scan().collect()

    def _live_report(self) -> Report | None:
        """The last round's results are shown until this round has caught up with them."""
        return self._report if self._report and self.counts["tuples"] >= len(self._results["main"]) else None

    def _new_growth(self, library: Library) -> Growth:
        mode: Mode = Default(self._relation)
        if self._saved:
            mode = Saved(self._relation, self._saved)
        elif self.options.mode == "classic":
            mode = Classic(self._relation, self.options.min_specificity)
        return Growth(library, mode, self.options.iterations)
