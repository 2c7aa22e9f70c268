import asyncio
import doctest
import json
import signal
import subprocess
import sys
import threading
from textwrap import dedent
from urllib.request import urlopen

import polars as pl
import pytest
import trio

import flow
from flow.api import builder
from flow.memory import Feed
from tests.processes import wait_for

NUMBERS = {"n": range(6)}


def held_at_three(name, folder, gate, **settings):
    def wait(row):
        if row["n"] == 3:
            gate.wait()
        return row

    job = flow.Flow(name, folder, **{"dashboard": False, **settings}).feed("rows", NUMBERS)
    return job.add("slow", "python", input="rows", function=wait)


@pytest.fixture
def gate():
    event = threading.Event()
    yield event
    event.set()


def test_the_docstrings_examples_run():
    outcome = doctest.testmod(builder)
    assert outcome.attempted >= 4
    assert not outcome.failed


def test_a_nameless_flow_runs_again_inside_an_asyncio_loop_and_leaves_nothing(tmp_path):
    job = (
        flow.Flow(folder=tmp_path).feed("rows", [{"n": 1}, {"n": 5}]).add("big", "filter", input="rows", where="n > 2")
    )

    async def notebook_cell():
        return job.run("big", "big.errors")

    results = asyncio.run(notebook_cell())
    assert (results["big"].rows(), results["big.errors"].height) == ([(5,)], 0)
    assert job.set("big", where="n < 2").run("big")["big"].rows() == [(1,)]
    assert not list(tmp_path.iterdir())
    with pytest.raises(KeyError, match="not named"):
        results["rows"]


def test_a_loaded_spec_shares_its_state_with_the_command(flows):
    flows.write("n\n1\n", "in.csv")
    spec = flows.write("""
        flow.dashboard = false
        operators.rows = {type = "read", path = "in.csv"}
        operators.before = {type = "previous", input = "rows"}
    """)
    flows.run("run", spec)
    results = flow.Flow.load(spec).feed("rows2", NUMBERS).run("before")
    assert results["before"].rows() == [(1,)]


def test_mistakes_and_failures_reach_the_caller():
    class Broken(flow.Operator):
        def plan(self, plan):
            plan.output("main", plan.input)

        def take(self, port, batch):
            raise ZeroDivisionError("oops")

    job = flow.Flow().feed("rows", NUMBERS).add("broken", Broken, input="rows")
    with pytest.raises(flow.SpecError, match='did you mean "rows"'):
        job.run("row")
    with pytest.raises(flow.FlowError, match='"broken" failed: ZeroDivisionError') as failure:
        job.run()
    assert isinstance(failure.value.__cause__, ZeroDivisionError)
    with pytest.raises(flow.FlowError, match="oops"):
        list(job.stream("broken"))


def test_a_background_flow_can_be_watched_stopped_and_resumed(tmp_path, gate):
    job = held_at_three("job", tmp_path, gate, dashboard="127.0.0.1:0")
    with job.start("slow") as running:
        wait_for(lambda: running.status()["operators"]["slow"]["rows_out"] == 3)
        with urlopen(f"{running.dashboard.rstrip('/')}/api/status") as response:
            assert json.load(response)["operators"]["slow"]["rows_out"] == 3
        with pytest.raises(flow.FlowError, match="another flow"):
            job.run()
    with pytest.raises(KeyError, match="run it again"):
        running.wait()["slow"]
    gate.set()
    assert job.run("slow")["slow"]["n"].to_list() == list(range(6))


def test_a_stream_that_is_left_resumes_with_the_batch_that_was_being_read(tmp_path):
    job = flow.Flow("job", tmp_path, dashboard=False, capacity="1B")
    job.add("rows", Feed, rounds=[pl.DataFrame(NUMBERS)], batch_rows=2)
    for batch in job.stream("rows"):
        if batch["n"][0] == 2:
            break
    assert [batch["n"].to_list() for batch in job.stream("rows")] == [[2, 3], [4, 5]]


def test_results_leave_out_padding():
    links = pl.DataFrame({"start": [1, 2], "end": [2, None]})
    job = flow.Flow().add("links", Feed, rounds=[links], shape=flow.Shape(links.schema, padding="end"))
    assert job.run("links")["links"].rows() == pl.concat(job.stream("links")).rows() == [(1, 2)]


async def test_trio_can_stream_and_cancel(tmp_path, gate):
    job, seen = held_at_three("job", tmp_path, gate), []
    async with job.stream("slow") as batches:
        async for batch in batches:
            seen += batch["n"].to_list()
            if len(seen) == 3:
                break
    assert seen == [0, 1, 2]
    with trio.move_on_after(0.3) as scope:
        await job.run_async("slow")
    assert scope.cancelled_caught
    gate.set()
    assert (await job.run_async("slow"))["slow"]["n"].to_list() == list(range(6))


def test_ctrl_c_makes_a_checkpoint_then_interrupts_the_script(tmp_path):
    script = """
        import signal, sys, time, flow
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
        def call(row):
            print(row["n"], flush=True)
            time.sleep(1000 * (row["n"] == 2 and len(sys.argv) > 1))
            return row
        job = flow.Flow("job", dashboard=False, checkpoint="1h").feed("rows", {"n": [1, 2, 3]})
        job.add("slow", "python", input="rows", function=call)
        job.add("told", "python", input="slow", function=lambda row: print("passed", file=sys.stderr, flush=True))
        print(job.run("slow")["slow"]["n"].to_list())
    """
    (tmp_path / "script.py").write_text(dedent(script))
    command, pipe = [sys.executable, "script.py"], subprocess.PIPE
    with subprocess.Popen([*command, "hang"], cwd=tmp_path, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            assert process.stderr.readline() == "passed\n"
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert subprocess.check_output(command, cwd=tmp_path, text=True).splitlines() == ["2", "3", "[1, 2, 3]"]
