import time

import polars as pl
import pytest
import trio

from flow import FlowError, Port
from flow.memory import Feed
from flow.runtime.monitoring import health
from flow.testing import run_spec
from tests.flow.runtime.parts import Apply, Gate, Ticks, Total, numbers, stop_at_rest, until


async def test_an_input_that_has_ended_is_replayed_each_round_without_being_read_again(rig, tmp_path):
    (tmp_path / "fixed.csv").write_text("n\n100\n")

    def remove_file(batch):
        if 2 in batch["n"]:
            (tmp_path / "fixed.csv").unlink()
        return batch

    rig.add("fixed", "read", path="fixed.csv")
    rig.add("ticks", Ticks, rounds=3)
    rig.add("both", Apply, input=["fixed", "ticks"], function=remove_file)
    rounds = rig.collect("both")
    await rig.run()
    assert rounds == {1: [1, 100], 2: [2, 100], 3: [3, 100]}


async def test_a_live_source_that_is_not_due_is_asked_for_what_it_has_stored(rig):
    rig.add("often", Ticks, rounds=2)
    rig.add("once", Ticks)
    rig.add("both", Apply, input=["often", "once"])
    rounds = rig.collect("both")
    await rig.run()
    assert rounds == {1: [1, 1], 2: [0, 2]}


async def test_after_a_finished_run_the_next_starts_the_next_round_with_new_counters(rig):
    rig.add("ticks", Ticks, rounds=2)
    rounds = rig.collect("ticks")
    await rig.run()
    run = await rig.run()
    assert list(rounds) == [1, 2, 3, 4]
    assert run.status()["operators"]["ticks"]["rows_out"] == 2


async def test_a_withheld_round_is_not_committed_and_the_next_one_is(rig, caplog):
    rig.add("ticks", Ticks, rounds=3, withhold=2)
    rig.add("total", Total, input="ticks")
    rounds = rig.collect("total")
    await rig.run()
    assert rounds == {1: [1], 3: [3]}
    assert "round 2 is withheld" in caplog.text


async def test_a_run_whose_last_round_is_withheld_fails_with_the_reason(rig):
    rig.add("ticks", Ticks, withhold=1)
    with pytest.raises(FlowError, match="too much is missing"):
        await rig.run()


@pytest.fixture
def move_clock(monkeypatch):
    real = time.time
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: real() + seconds)


async def test_the_schedule_survives_a_restart_and_a_long_sleep_gives_one_catch_up_round(rig, move_clock):
    rig.add("ticks", Ticks, every=3600, rounds=99)
    rounds = rig.collect("ticks")
    await stop_at_rest(rig)
    await stop_at_rest(rig)
    assert list(rounds) == [1]
    async with rig.running() as run:
        await until(lambda: run.status()["next_round"])
        move_clock(10 * 3600)
        await until(lambda: 2 in rounds and run.status()["next_round"])
        assert run.status()["next_round"] > time.time() + 3000
        run.stop()
    assert list(rounds) == [1, 2]


async def test_a_clock_that_is_set_back_does_not_put_a_round_off(rig, move_clock):
    rig.add("ticks", Ticks, every=0.5, rounds=2)
    rounds = rig.collect("ticks")
    async with rig.running():
        await until(lambda: rounds)
        move_clock(-86400)
    assert list(rounds) == [1, 2]


async def test_the_watchdog_is_quiet_while_the_flow_rests(rig, monkeypatch):
    monkeypatch.setattr(health, "SECONDS_OF_STILLNESS", 0.02)
    rig.add("ticks", Ticks, every=3600, rounds=2)
    async with rig.running() as run:
        await until(lambda: run.status()["next_round"])
        await trio.sleep(0.2)
        assert run.status()["health"] == {"state": "ok", "reasons": []}
        run.finish()
    assert run.outcome == "finished"


async def test_a_long_answer_holds_up_neither_a_checkpoint_nor_a_stop_and_is_given_once(rig):
    gate = Gate()
    rig.add("source", Feed, rounds=[numbers(5)])
    rig.add("total", Total, input="source", before_answer=lambda: gate())
    rounds = rig.collect("total")
    async with rig.running() as run:
        await until(gate.reached.is_set)
        await run.checkpoints.take()
        run.stop()
    assert (run.outcome, rounds) == ("stopped", {})
    gate.opened.set()
    await rig.run()
    assert rounds == {1: [10]}


@pytest.mark.parametrize("restarts", [0, 10])
def test_a_window_cuts_rounds_across_those_upstream(rig, restarts):
    rig.add("source", Feed, rounds=[numbers(5), numbers(6)], batch_rows=3)
    rig.add("cut", "window", input="source", rows=4)
    rig.add("fixed", Feed, rounds=[pl.DataFrame({"n": [100]})])
    rig.add("total", Total, input=["cut", "fixed"])
    totals = run_spec(rig.spec, ["total"], restarts=restarts).rounds["total"]
    assert [rows.item() for rows in totals] == [106, 107, 112]


async def test_a_live_operator_without_a_schedule_is_due_whenever_its_input_is(rig):
    class Follower(Ticks):
        ports = (Port("input"),)

        def plan(self, plan):
            plan.output("main", {"n": pl.Int64})

    rig.add("ticks", Ticks, rounds=2)
    rig.add("middle", Apply, input="ticks")
    rig.add("follower", Follower, input="middle")
    rounds = rig.collect("follower")
    await rig.run()
    assert {number: set(rows) for number, rows in rounds.items()} == {1: {1}, 2: {2}}


async def test_ending_a_run_offline_gives_a_window_no_empty_round(rig):
    class Endless(Ticks):
        async def produce(self, live):
            if not self.round.offline:
                await super().produce(live)
                await trio.sleep_forever()

    rig.add("source", Endless)
    rig.add("cut", "window", input="source", rows=1)
    rounds = rig.collect("cut")
    async with rig.running() as run:
        await until(lambda: rounds)
        run.stop()
    await rig.run(offline=True)
    assert rounds == {1: [1]}


async def test_a_window_takes_no_feedback(rig):
    rig.add("source", Feed, rounds=[numbers(1)])
    rig.add("cut", "window", input="source", feedback="cut", rows=1)
    with pytest.raises(FlowError, match="takes no feedback"), trio.fail_after(100):
        await rig.run()
