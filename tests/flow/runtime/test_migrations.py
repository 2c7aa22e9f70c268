"""An operator's own versions of its state, as a plug-in would use them."""

import polars as pl
import pytest

import flow
from flow.inspection import compile_spec, opened
from tests.flow.runtime.parts import Total, numbers


class First(flow.Operator):
    """Counts its rounds, in a value and in a segment."""

    type_name = "tally"
    ports = ()

    def plan(self, plan):
        plan.output("main", {"n": pl.Int64})

    def commit_round(self):
        self.state.put("seen", self.state.get("seen", 0) + 1)
        self.state.segment("log").append(b"r")


class Third(First):
    state_version = 3
    fails_at = None

    def migrate(self, version):
        self.state.segment("log").append(str(version).encode())
        if version == 1:
            self.state.put("rounds", self.state.get("seen"))
            self.state.delete("seen")
        if version == self.fails_at:
            raise flow.FlowError("the power has failed")

    def restore(self):
        self.found = self.state.get("rounds"), self.state.get("seen"), self.state.segment("log").read()

    def commit_round(self):
        pass


async def run_as(rig, kind):
    rig.add("tally", kind)
    return (await rig.run()).actors["tally"].operator


async def test_each_step_is_run_once_and_a_renamed_class_keeps_its_state(rig):
    await run_as(rig, First)
    await run_as(rig, First)
    assert (await run_as(rig, Third)).found == (2, None, b"rr12")
    assert (await run_as(rig, Third)).found == (2, None, b"rr12")


async def test_new_state_needs_no_migration(rig):
    assert (await run_as(rig, Third)).found == (None, None, b"")
    assert (await run_as(rig, Third)).found == (None, None, b"")


async def test_a_migration_that_is_cut_short_leaves_nothing_behind(rig):
    await run_as(rig, First)
    with pytest.raises(flow.FlowError, match="power"):
        await run_as(rig, type("Failing", (Third,), {"fails_at": 2}))
    await run_as(rig, First)
    assert (await run_as(rig, Third)).found == (2, None, b"rr12")


async def test_newer_state_is_refused(rig):
    await run_as(rig, Third)
    with pytest.raises(flow.FlowError, match="version 3, from a newer release"):
        await run_as(rig, First)


async def test_reading_old_state_migrates_a_copy(rig):
    await run_as(rig, First)
    rig.add("tally", Third)
    with opened(compile_spec(rig.spec), "tally") as operator:
        assert operator.found == (1, None, b"r12")
    await run_as(rig, First)
    assert (await run_as(rig, Third)).found == (2, None, b"rr12")


async def test_a_new_default_or_column_resets_nothing(rig):
    def release(number):
        class Limits(flow.Options):
            low: int = 0
            high: int = number

        class Source(flow.Operator):
            ports = ()

            def plan(self, plan):
                plan.output("main", {"n": pl.Int64, f"since_{number}": pl.Int64})

            def work(self):
                self.emit(numbers(3).with_columns(pl.lit(0, pl.Int64).alias(f"since_{number}")))

        class Lifetime(Total):
            class Options(Total.Options):
                limits: Limits

            def plan(self, plan):
                super().plan(plan)
                plan.accept(*plan.input.columns)

            def start_round(self):
                pass

        rig.add("source", Source)
        rig.add("lifetime", Lifetime, input="source", limits={"low": 1})

    rounds = rig.collect("lifetime")
    for number in (1, 2):
        release(number)
        await rig.run()
    assert rounds == {1: [3], 2: [6]}
