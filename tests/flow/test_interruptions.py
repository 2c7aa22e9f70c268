"""A whole flow as a real process, ended in every way, and resumed."""

import random
import signal
import time

import polars as pl
import psutil

from tests.processes import is_gone, wait_for
from tests.whole_flow import check_dice, checked_results, pages_written


def start_until(flows, spec, pages):
    """Start a run, and return once it has a worker and so many pages are written."""
    process = flows.start("run", spec)
    process.workers = wait_for(psutil.Process(process.pid).children)
    wait_for(lambda: pages_written(flows.folder) >= pages or process.poll() is not None)
    return process


def test_kills_at_random_moments_change_nothing_and_leave_no_worker(flows, book_spec, unbroken):
    spec, moments = flows.write(book_spec('checkpoint = "50ms"', delay="300ms")), random.Random(1)
    for pages in (1, 10, 20, 30):
        process = start_until(flows, spec, pages)
        time.sleep(moments.uniform(0, 0.1))
        process.kill()
        assert process.wait() == -signal.SIGKILL, process.log.read_text()
        for worker in process.workers:
            wait_for(lambda worker=worker: is_gone(worker))
    flows.run("run", spec, "--set", "web.delay=0s")
    assert checked_results(flows.folder) == unbroken


def test_each_clean_stop_leaves_valid_files_and_a_killed_worker_is_replaced(flows, book_spec, unbroken):
    spec = flows.write(book_spec(delay="1s"))
    for stop in (lambda p: p.send_signal(signal.SIGINT), lambda p: p.terminate(), lambda p: flows.run("stop", spec)):
        process = start_until(flows, spec, pages_written(flows.folder) + 1)
        stop(process)
        assert process.wait() == 0, process.log.read_text()
        assert "run it again to resume" in process.log.read_text()
        assert pl.read_ndjson(flows.folder / "pages.jsonl")["url"].is_unique().all()
    process = start_until(flows, flows.write(book_spec(delay="50ms")), pages_written(flows.folder) + 1)
    process.workers[0].kill()
    assert process.wait() == 0
    assert "is being replaced" in process.log.read_text()
    assert checked_results(flows.folder) == unbroken


def test_export_and_finish_give_results_in_mid_round(flows, book_spec):
    spec = flows.write(book_spec('checkpoint = "100ms"', delay="100ms"))
    process = start_until(flows, spec, 30)
    process.terminate()
    assert process.wait() == 0
    spec = flows.write(book_spec(delay="1h"))
    process = flows.start("run", spec)
    wait_for(lambda: "resuming" in process.log.read_text())
    assert "another flow" in flows.run("run", spec, "--fresh", status=1).stderr

    for name, path in {"web": "now.parquet", "words": "sets.parquet", "table": "now.csv"}.items():
        flows.run("export", spec, name, path)
    stored = pl.read_parquet(flows.folder / "now.parquet")
    assert stored.height >= 30
    check_dice(pl.read_parquet(flows.folder / "sets.parquet"), stored["text"])
    assert "Jane Austen" in pl.read_csv(flows.folder / "now.csv")["author"]
    assert process.poll() is None

    flows.run("stop", spec, "--finish")
    assert process.wait() == 0
    assert set(stored["url"]) <= {url for url, _ in checked_results(flows.folder).pages}


STUCK = """
    [flow]
    dashboard = false
    [operators.rows]
    type = "read"
    path = "rows.csv"
    [operators.slow]
    type = "python"
    input = "rows"
    function = "slow.py:slow"
    [operators.save]
    type = "write"
    input = "slow"
    path = "out.csv"
"""
SLOW = """
    import os, pathlib, time
    def slow(row):
        pathlib.Path("reached").touch()
        time.sleep(int(os.environ["NAP"]))
        return row
"""


def test_a_second_signal_exits_at_once_and_the_run_still_resumes(flows):
    flows.write("n\n1\n2\n", "rows.csv")
    flows.write(SLOW, "slow.py")
    process = flows.start("run", flows.write(STUCK), env={"NAP": "1000"})
    wait_for((flows.folder / "reached").exists)
    process.terminate()
    wait_for(lambda: "a second signal" in process.log.read_text())
    process.terminate()
    assert process.wait() == 128 + signal.SIGTERM
    flows.run("run", "spec.toml", env={"NAP": "0"})
    assert pl.read_csv(flows.folder / "out.csv")["n"].to_list() == [1, 2]
