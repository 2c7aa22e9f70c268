import math
import random
from decimal import Decimal

import polars as pl
import pytest

from flow import FlowError, run_operator

LONG = Decimal("1234567890123456.789012")
ODD = 2**53 + 1


def column(type, options, rows, name, **how):
    return run_operator(type, options, rows, **how)["main"][name].to_list()


@pytest.mark.parametrize("by", [{"by": "group"}, {}])
@pytest.mark.parametrize("function", ["sum", "average", "stddev", "geomean", "percentage"])
def test_floats_add_up_alike_in_any_batches_and_any_order(function, by):
    draw = random.Random(0)
    values = [draw.random() * 10 ** draw.randrange(12) for _ in range(3000)]
    rows = pl.DataFrame({"id": range(3000), "group": [n % 3 for n in range(3000)], "x": values})
    type, options = "aggregate", {"function": function, **by}
    if function == "percentage":
        type, options = "calculate", {"operation": function}
    runs = [(rows, None), (rows, 700), (rows.sample(fraction=1, shuffle=True, seed=1), 130)]
    options |= {"attribute": "x", "into": "y"}
    results = [sorted(column(type, options, rows, "y", batch_rows=size)) for rows, size in runs]
    assert results[0] == results[1] == results[2]
    if function == "sum" and by:
        assert results[0] == sorted(math.fsum(values[n::3]) for n in range(3))


def test_sums_at_the_edges_of_floats():
    groups = [
        [0.1] * 10,
        [0.0, None],
        [None],
        [5e-324] * 3,
        [1.7e308, -1.7e308, 1e300],
        [math.inf, 1.0],
        [1e16, 1.0, -1e16],
    ]
    rows = pl.DataFrame({"group": range(len(groups)), "x": groups}).explode("x")
    sums = column("aggregate", {"function": "sum", "attribute": "x", "by": "group"}, rows, "sum")
    assert sums == [math.fsum(filter(None, values)) for values in groups]


@pytest.mark.parametrize("by", [{"by": "group"}, {}])
@pytest.mark.parametrize(("value", "type"), [(LONG, pl.Decimal(22, 6)), (2**64 - 1, pl.UInt64), (2**80 + 1, pl.Int128)])
def test_a_sum_keeps_every_digit(value, type, by):
    rows = pl.DataFrame({"group": 1, "x": pl.Series([value, None, value, value], dtype=type)})
    assert column("aggregate", {"function": "sum", "attribute": "x", **by}, rows, "sum", batch_rows=2)[0] == 3 * value


@pytest.mark.parametrize(
    ("x", "operation", "value", "result"),
    [
        (LONG, "sum", 0.1, Decimal("1234567890123456.889012")),
        (LONG, "multiplication", 1.5, Decimal("1851851835185185.1835180")),
        (Decimal("0.05"), "multiplication", 0.05, Decimal("0.0025")),
        (LONG, "mod", 10, Decimal("6.789012")),
        (2**64 + 1, "difference", 2, 2**64 - 1),
    ],
)
def test_arithmetic_keeps_every_digit(x, operation, value, result):
    rows = pl.DataFrame({"x": pl.Series([x, None], dtype=pl.Int128 if isinstance(x, int) else None)})
    options = {"operation": operation, "attribute": "x", "value": value, "into": "y"}
    assert column("calculate", options, rows, "y") == [result, None]


def test_too_many_digits_are_refused():
    rows = pl.DataFrame({"x": pl.Series([2**126, 2**126], dtype=pl.Int128)})
    with pytest.raises(FlowError, match="too many digits"):
        run_operator("aggregate", {"function": "sum", "attribute": "x"}, rows)
    with pytest.raises(FlowError, match="more than 38 digits at tuple 1"):
        run_operator("calculate", {"operation": "sum", "attribute": "x", "other": "x", "into": "y"}, rows)


def joined(left_keys, right_keys, values, default):
    inputs = {"left": pl.DataFrame({"k": left_keys}), "right": pl.DataFrame({"k": right_keys, "v": values})}
    return column("join", {"on": "k", "attribute": "v", "default": default}, inputs, "v")


def test_a_join_rounds_neither_keys_nor_values():
    assert joined([ODD, ODD - 1], [float(ODD - 1)], [7], 0) == [0, 7]
    assert joined([1, 2], [1], [LONG], 0.25) == [LONG, Decimal("0.25")]
    assert joined([1, 2], [1], pl.Series([2**64 - 1], dtype=pl.UInt64), -1) == [2**64 - 1, -1]
    with pytest.raises(FlowError, match=f"{ODD}, which would be rounded"):
        joined([1, 2], [1], [ODD], 0.5)


def test_a_union_refuses_to_round():
    inputs = {"left": pl.DataFrame({"k": ["a"], "v": [ODD]}), "right": pl.DataFrame({"k": ["b"], "v": [0.5]})}
    with pytest.raises(FlowError, match="would be rounded"):
        run_operator("set", {"operation": "union", "on": "k"}, inputs)
