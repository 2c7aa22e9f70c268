"""The functions of Aggregate. All but `count` pass over missing values."""

from typing import Literal

import polars as pl

from operators.wim.relations.values import Holding

Function = Literal["sum", "average", "count", "max", "min", "stddev", "geomean", "mode", "median"]

_PICKING = ("max", "min", "mode")


def operand_of(function: Function) -> Holding | None:
    return None if function == "count" else "value" if function in _PICKING else "number"


def result_type(function: Function, operand: pl.DataType) -> pl.DataType:
    if function in _PICKING and not isinstance(operand, pl.Unknown):
        return operand
    is_whole = function == "sum" and (operand.is_integer() or operand == pl.Boolean)
    return pl.Int64() if is_whole or function == "count" else pl.Float64()


def statistic(function: Function, x: pl.Expr, type: pl.DataType) -> pl.Expr:
    """The function of one group, with a result of this type, except that sums of integers have twice the width."""
    real = x.cast(pl.Float64)
    return {
        "sum": x.cast(pl.Int128 if type.is_integer() else pl.Float64).sum(),
        "average": real.mean(),
        "count": pl.len(),
        "max": x.max(),
        "min": x.min(),
        "stddev": real.std(ddof=0),
        "geomean": real.log().mean().exp(),
        "mode": x.drop_nulls().mode().min(),
        "median": real.median(),
    }[function]
