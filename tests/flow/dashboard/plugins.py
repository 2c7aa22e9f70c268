"""Operators that the dashboard has never heard of."""

import time
from collections import Counter
from collections.abc import Callable
from typing import Annotated

import polars as pl

import flow

MARKUP = "<img src=x onerror=\"document.title='owned'\"><b>bold</b>"


class Numbers(flow.Operator):
    """Counts upwards."""

    class Options(flow.Options):
        until: int = 10**9
        hold_at: Annotated[int | None, flow.Tuning] = None
        step: int = 10
        pause: flow.Duration = flow.written("20ms")
        rest: flow.Duration | None = None

    ports = ()

    def plan(self, plan):
        plan.output("main", {"n": pl.Int64, "title": pl.String})
        if self.options.rest:
            plan.repeat()

    def restore(self):
        self._next = self.state.get("next", 0)

    def save(self):
        self.state.put("next", self._next)

    def start_round(self):
        self._next = 0

    def work(self):
        time.sleep(self.options.pause)
        if self._next == self.options.hold_at:
            return True
        numbers = range(self._next, min(self._next + self.options.step, self.options.until))
        self.emit(pl.DataFrame({"n": numbers, "title": f"{MARKUP}\x1b[2J\x9b"}))
        self._next = numbers.stop
        self.progress = self._next, self.options.until
        return self._next < self.options.until

    def next_round_after(self, rounds):
        return self.options.rest


class Digits(flow.Operator):
    """Tallies numbers by their last two digits, and passes them on."""

    class Options(flow.Options):
        pause: flow.Duration = flow.written("0s")
        fail_at: int | None = None

    counters = (
        flow.Counter("seen", "Numbers seen."),
        flow.Counter("parity", "Numbers, odd and even.", by="kind"),
        flow.Counter("endings", "Different endings.", kind="level"),
    )
    tables = (
        flow.Table("endings", "Endings", detail="numbers", chart=("ending", "count")),
        flow.Table("awkward", "Awkward text"),
        flow.Table("broken", "Broken"),
    )

    def plan(self, plan):
        plan.need("n")
        plan.output("main", {"n": pl.Int64})

    def restore(self):
        self._tally = Counter(dict(self.state.get("tally", [])))

    def save(self):
        self.state.put("tally", list(self._tally.items()))

    def take(self, port, batch):
        time.sleep(self.options.pause)
        for n in batch["n"]:
            if n == self.options.fail_at:
                raise flow.FlowError("that number is unlucky")
            if n == 13:
                self.reject("13", "unlucky")
            self._tally[n % 100] += 1
            self.counts["seen"] += 1
            self.counts["parity.odd" if n % 2 else "parity.even"] += 1
        self.counts["endings"] = len(self._tally)
        self.emit(batch.select("n"))

    def table(self, name):
        if name == "endings":
            rows = [(ending, f"ends in {ending:02}", count) for ending, count in sorted(self._tally.items())]
            return pl.DataFrame(rows, {"ending": pl.Int64, "name": pl.String, "count": pl.Int64}, orient="row")
        if name == "awkward":
            return pl.DataFrame({MARKUP: [MARKUP, "=1+1", "javascript:alert(1)"], "n": [-1, 2**62 + 1, None]})
        raise ZeroDivisionError("a bug in a table")

    def detail(self, name, row):
        return pl.DataFrame({"number": [row["ending"] + 100 * i for i in range(row["count"])]})


class Shelf(flow.Operator):
    """Shows what a test gives it."""

    class Options(flow.Options):
        rows: Callable
        explain: Callable = lambda row: []
        act: Callable = lambda name, row, values: ""
        counts: dict[str, int] | None = None
        is_endless: bool = False

    ports = ()
    counters = (flow.Counter("found", "Rows with each field.", by="field", fewest_first=True),)
    tables = (flow.Table("shelf", "Shelf", detail="more"),)
    questions = (flow.Question("echo", "Say something"),)

    def plan(self, plan):
        plan.output("main", {"n": pl.Int64})

    def work(self):
        self.counts.update(self.options.counts or {})
        time.sleep(0.05)
        return self.options.is_endless

    def table(self, name):
        return self.options.rows()

    def detail(self, name, row):
        return self.options.explain(row)

    def reply(self, name, text):
        if text == "?":
            raise flow.FlowError("that is not a word")
        return f"You said {text}"

    def act(self, name, row, values):
        return self.options.act(name, row, values)


class Judge(flow.Operator):
    """Passes numbers on, but rejects those for which a function of the round and the number gives a reason."""

    class Options(flow.Options):
        reason: Annotated[Callable, flow.Tuning]

    counters = (flow.Counter("passed", "Numbers passed on.", in_history=True),)

    def plan(self, plan):
        plan.need("n")
        plan.output("main", {"n": pl.Int64})

    def take(self, port, batch):
        reasons = pl.Series("reason", [self.options.reason(self.round.number, n) for n in batch["n"]], pl.String)
        self.emit(batch.select(row=pl.format("n={}", "n"), reason=reasons).drop_nulls(), "errors")
        self.emit(batch.select("n").filter(reasons.is_null()))
        self.counts["passed"] += reasons.null_count()
