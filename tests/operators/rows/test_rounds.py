import time
from pathlib import Path

import polars as pl
import pytest

import flow
from flow.memory import Collect, Feed
from flow.spec.spec import Spec
from flow.testing import run_spec


def numbers(*values):
    return pl.DataFrame({"n": values}, {"n": pl.Int64})


@pytest.mark.parametrize("how", [{}, {"batch_rows": 3}, {"batch_rows": 2, "restarts": 12}])
def test_window_cuts_by_rows_across_batches_rounds_and_restarts(how):
    outcome = flow.run_operator("window", {"rows": 4}, [numbers(*range(7)), numbers(7, 8, 9)], **how)
    assert [rows["n"].to_list() for rows in outcome.rounds["main"]] == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]


def test_window_cuts_by_time():
    def after_the_first_round(row):
        while row["n"] == 2 and not rounds:
            time.sleep(0.01)
        return row

    rounds = []
    spec = Spec.empty("test", Path.cwd())
    spec.add("rows", Feed, rounds=[numbers(1, 2)])
    spec.add("late", "python", input="rows", function=after_the_first_round)
    spec.add("window", "window", input="late", every="50ms")
    spec.add("seen", Collect, input="window", receive=lambda _, rows: rounds.append(rows["n"].to_list()))
    run_spec(spec)
    assert rounds == [[1], [2]]


def test_window_takes_empty_input_and_needs_a_size():
    assert flow.run_operator("window", {"rows": 2}, numbers())["main"].is_empty()
    with pytest.raises(flow.SpecError, match="needs rows or every"):
        flow.run_operator("window", {}, numbers(1))


@pytest.mark.parametrize("how", [{}, {"batch_rows": 1, "restarts": 15}])
def test_previous_lags_by_one_round(how):
    outcome = flow.run_operator("previous", {}, [numbers(1, 2), numbers(3), numbers(), numbers(4, 5)], **how)
    assert [rows["n"].to_list() for rows in outcome.rounds["main"]] == [[], [1, 2], [3], []]


def test_previous_remembers_an_earlier_run(tmp_path):
    def run(rows):
        spec = Spec.empty("test", tmp_path, state="state")
        spec.add("rows", Feed, rounds=[rows])
        spec.add("before", "previous", input="rows")
        return run_spec(spec, ["before"])["before"]["n"].to_list()

    assert [run(numbers(1, 2)), run(numbers(3)), run(numbers(4))] == [[], [1, 2], [3]]
