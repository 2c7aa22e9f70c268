import polars as pl
import pytest
import trio

import flow
from flow.errors import OperatorFailed
from flow.memory import Feed
from flow.runtime.monitoring import health
from flow.testing import run_spec
from tests.flow.runtime.parts import Apply, Gate, Total, numbers, until


class Subtract(flow.Operator):
    """Needs all of its right side before it can use any of its left."""

    ports = (flow.Port("left"), flow.Port("right"))

    def plan(self, plan):
        plan.need("n", port="left")
        plan.need("n", port="right")
        plan.output("main", {"n": pl.Int64})

    def take(self, port, batch):
        self.state.spool(port).append(batch)

    def answer(self):
        right = self.state.spool("right").scan().collect().item()
        for batch in self.state.spool("left"):
            self.emit(batch.select(pl.col("n") - right))


def test_a_fan_out_that_meets_again_finishes_at_the_smallest_capacity(rig):
    rig.settings["capacity"] = "1B"
    rig.add("source", Feed, rounds=[numbers(100)], batch_rows=1)
    rig.add("total", Total, input="source")
    rig.add("less", Subtract, input={"left": "source", "right": "total"})
    assert run_spec(rig.spec, ["less"], restarts=12)["less"]["n"].to_list() == [n - 4950 for n in range(100)]


def test_merged_inputs_get_every_column_in_a_common_type(rig):
    rig.add("a", Feed, rounds=[pl.DataFrame({"n": [1], "x": ["a"]})])
    rig.add("b", Feed, rounds=[pl.DataFrame({"n": [2.5]})])
    rig.add("both", "filter", input=["a", "b"], where="n > 0")
    assert sorted(run_spec(rig.spec, ["both"])["both"].rows()) == [(1.0, "a"), (2.5, None)]


async def test_a_stalled_sink_holds_its_source_back_and_the_watchdog_says_so(rig, caplog, monkeypatch):
    monkeypatch.setattr(health, "SECONDS_OF_STILLNESS", 0.1)
    gate = Gate()
    rig.settings["capacity"] = "800B"
    rig.add("source", Feed, rounds=[numbers(2000)], batch_rows=10)
    rig.add("sink", Apply, input="source", function=gate)
    async with rig.running() as run:
        await until(lambda: '"source" waits for "sink"' in caplog.text and gate.reached.is_set())
        source = run.status()["operators"]["source"]
        gate.opened.set()
    assert '"sink" is in one call' in caplog.text
    assert source["rows_out"] <= 220
    assert source["seconds"]["blocked"] > 0
    assert run.status()["operators"]["sink"]["rows_in"] == 2000


async def test_a_failing_operator_ends_the_run_with_its_name_and_the_cause(rig):
    rig.add("source", Feed, rounds=[numbers(3)])
    rig.add("fragile", Apply, input="source", function=lambda batch: 1 / 0)
    with pytest.raises(OperatorFailed, match='operator "fragile" failed: ZeroDivisionError') as caught:
        await rig.run()
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


async def test_pause_holds_every_operator_until_resume(rig):
    rig.add("source", Feed, rounds=[numbers(5)])
    rounds = rig.collect("source")
    async with rig.running() as run:
        run.pause()
        await until(lambda: run.state == "paused")
        await trio.sleep(0.1)
        assert run.status()["operators"]["source"]["rows_out"] == 0
        run.resume()
    assert rounds == {1: [0, 1, 2, 3, 4]}


@pytest.mark.parametrize("limit", [{"max_disk": "1B"}, {"min_free": "1000TB"}])
async def test_sources_wait_while_the_disk_is_short(rig, limit):
    rig.settings.update(limit)
    rig.add("source", Feed, rounds=[numbers(5)])
    async with rig.running() as run:
        await until(lambda: run.state == "paused")
        await trio.sleep(0.1)
        assert next(iter(limit)) in run.reason
        assert run.status()["operators"]["source"]["rows_out"] == 0
        run.finish()
    assert run.outcome == "finished"


def double_and_add_one(batch):
    """Each row causes two, which would deadlock a bounded cycle."""
    return pl.concat([batch * 2, batch * 2 + 1]).filter(pl.col("n") < 512)


@pytest.mark.parametrize("restarts", [0, 14])
def test_a_loop_ends_when_nothing_is_outstanding(rig, restarts):
    rig.settings["capacity"] = "1B"
    rig.add("source", Feed, rounds=[pl.DataFrame({"n": [1]})])
    rig.add("head", Apply, input="source", feedback="children")
    rig.add("children", Apply, input="head", function=double_and_add_one)
    assert sorted(run_spec(rig.spec, ["head"], restarts=restarts)["head"]["n"]) == list(range(1, 512))


def test_rows_fed_back_at_a_rounds_end_join_the_next_round(rig):
    rig.add("source", Feed, rounds=[pl.DataFrame({"n": [n]}) for n in (1, 10, 100)])
    rig.add("head", Apply, input="source", feedback="total")
    rig.add("total", Total, input="head")
    assert [rows.item() for rows in run_spec(rig.spec, ["total"]).rounds["total"]] == [1, 11, 111]
