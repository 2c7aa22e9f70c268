"""Small operators, and a way to run them, for testing the runtime itself."""

import threading
from contextlib import asynccontextmanager
from typing import Any

import polars as pl
import trio

import flow
from flow.memory import Collect
from flow.runtime.run import open_run
from flow.spec.compile import compile_spec
from flow.spec.spec import Spec


def numbers(count):
    return pl.DataFrame({"n": range(count)}, {"n": pl.Int64})


class Rig:
    """A spec under construction, whose state outlasts a run."""

    def __init__(self, folder):
        self.spec = Spec.empty("test", folder, min_free="0B")
        self.add = self.spec.add
        self.settings = self.spec.settings.values

    def collect(self, output):
        """A dictionary that fills with each committed round's sorted values."""
        rounds = {}

        def receive(number, rows):
            rounds[number] = sorted(rows.to_series())

        self.add(f"collect-{output.replace('.', '-')}", Collect, input=output, receive=receive)
        return rounds

    async def run(self, **how):
        with open_run(compile_spec(self.spec), **how) as run:
            await run.execute()
        return run

    @asynccontextmanager
    async def running(self):
        """The run goes on in the background, and the context's end waits for it."""
        with open_run(compile_spec(self.spec)) as run:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(run.execute)
                yield run


async def until(condition):
    with trio.fail_after(100):
        while not condition():
            await trio.sleep(0.005)


async def stop_at_rest(rig):
    async with rig.running() as run:
        await until(lambda: run.status()["next_round"])
        assert run.state == "resting"
        run.stop()


class Gate:
    """Lets a test hold an operator inside a call."""

    def __init__(self):
        self.reached, self.opened = threading.Event(), threading.Event()

    def __call__(self, batch=None):
        self.reached.set()
        self.opened.wait(100)
        return batch


class Apply(flow.Operator):
    """Emits what a function makes of each batch."""

    class Options(flow.Options):
        function: Any = None
        version: int = 1

    def plan(self, plan):
        plan.need("n")
        plan.output("main", {"n": pl.Int64})

    def take(self, port, batch):
        self.emit(self.options.function(batch) if self.options.function else batch)


class Total(flow.Operator):
    """Answers with the sum of its round."""

    class Options(flow.Options):
        before_answer: Any = None

    def plan(self, plan):
        plan.need("n")
        plan.output("main", {"n": pl.Int64})

    def restore(self):
        self.total = self.state.get("total", 0)

    def save(self):
        self.state.put("total", self.total)

    def start_round(self):
        self.total = 0

    def take(self, port, batch):
        self.total += batch["n"].sum()

    def answer(self):
        self.emit(pl.DataFrame({"n": [self.total]}))
        if self.options.before_answer:
            self.options.before_answer()


class Ticks(flow.LiveOperator):
    """A live source whose round is one row: the round's number, or 0 when it is offline."""

    class Options(flow.Options):
        every: float = 0
        rounds: int = 1
        withhold: int = 0

    ports = ()

    def plan(self, plan):
        plan.output("main", {"n": pl.Int64})
        plan.repeat()

    async def produce(self, live):
        await live.step(self.emit, pl.DataFrame({"n": [0 if self.round.offline else self.round.number]}))

    def end_round(self):
        if self.round.number == self.options.withhold:
            raise flow.Withheld("too much is missing")

    def next_round_after(self, rounds):
        return self.options.every if rounds < self.options.rounds else None


class Tally(Apply):
    """Counts its rows and its answers."""

    counters = (flow.Counter("rows", "Rows"), flow.Counter("answers", "Answers"))

    def take(self, port, batch):
        self.counts["rows"] += batch.height
        self.emit(batch)

    def answer(self):
        self.counts["answers"] += 1
        if self.options.function:
            self.options.function()
