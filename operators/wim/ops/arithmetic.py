"""The operations of Calculate and CalcGraph, and what becomes of a tuple for which one has no result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

import flow
from operators.wim.relations.exact import DIGITS, is_wide, scale_of

Operation = Literal["sum", "difference", "multiplication", "division", "mod", "average", "stddev", "percentage"]
OnError = Literal["fail", "skip"]

_FORMULAS: dict[str, Callable[[pl.Expr, pl.Expr], pl.Expr]] = {
    "sum": lambda x, y: x + y,
    "difference": lambda x, y: x - y,
    "multiplication": lambda x, y: x * y,
    "division": lambda x, y: x / y,
    "mod": lambda x, y: x % y,
    "average": lambda x, y: (x + y) / 2,
    "stddev": lambda x, y: (x - y).abs() / 2,
    "percentage": lambda x, y: 100 * x / y,
}
DIVIDING = ("division", "mod", "percentage")
_KEEPING_INTEGERS = ("sum", "difference", "multiplication", "mod")


@dataclass(frozen=True)
class Formula:
    result: pl.Expr
    type: pl.DataType
    fails: pl.Expr | None = None
    """True for the tuples that have no result."""
    reason: str = ""

    @classmethod
    def of(cls, operation: Operation, x: pl.Expr, y: pl.Expr, types: Sequence[pl.DataType]) -> "Formula":
        is_exact = all(type.is_integer() or type.is_decimal() or type == pl.Boolean for type in types)
        is_whole = is_exact and operation in _KEEPING_INTEGERS
        if is_whole and any(type.is_decimal() or is_wide(type) for type in types):
            return cls._of_long_numbers(operation, x, y, types)
        # Twice the width, so that a result too large is noticed rather than wrapped around.
        wide, type = (pl.Int128(), pl.Int64()) if is_whole else (pl.Float64(), pl.Float64())
        exact = _FORMULAS[operation](x.cast(wide), y.cast(wide))
        result = exact.cast(type, strict=False)
        if operation in DIVIDING:
            return cls(result, type, x.is_not_null() & (y.cast(wide) == 0), "division by zero")
        if is_whole:
            return cls(result, type, exact.is_not_null() & result.is_null(), "the result is too large for an integer")
        return cls(result, type)

    @classmethod
    def _of_long_numbers(cls, operation: Operation, x: pl.Expr, y: pl.Expr, types: Sequence[pl.DataType]) -> "Formula":
        """No wider type is left in which to notice an overflow, so floats estimate the result first."""
        scales = [scale_of(type) for type in types]
        scale = min(DIGITS - 1, sum(scales) if operation == "multiplication" else max(scales))
        type = pl.Decimal(DIGITS, scale) if any(type.is_decimal() for type in types) else pl.Int128()
        rough = x.cast(pl.Float64), y.cast(pl.Float64)
        largest = pl.max_horizontal(rough[0].abs(), rough[1].abs(), _FORMULAS[operation](*rough).abs().fill_nan(0))
        fails = (largest >= 0.99 * 10.0 ** (DIGITS - scale)) | ((rough[1] == 0) & (operation in DIVIDING))
        x, y = (pl.when(~fails).then(operand).cast(type) for operand in (x, y))
        reason = "division by zero" if operation in DIVIDING else f"the result has more than {DIGITS} digits"
        return cls(_FORMULAS[operation](x, y), type, fails & rough[0].is_not_null() & rough[1].is_not_null(), reason)


def apply(
    operator: flow.Operator, formula: Formula, rows: pl.DataFrame, into: str, ids: Sequence[str], on_error: OnError
) -> pl.DataFrame:
    """The rows with the formula's result as one more attribute. Padding gets none."""
    is_tuple = pl.col("end").is_not_null() if "end" in ids else pl.lit(True)
    if formula.fails is not None:
        fails = (formula.fails & is_tuple).fill_null(False)
        tuple_name = pl.format("link {} -> {}" if "end" in ids else "tuple {}", *ids)
        failed = rows.filter(fails).select(row=tuple_name, reason=pl.lit(formula.reason))
        if failed.height and on_error == "fail":
            mend = 'filter such tuples out with a select, or set on_error = "skip"'
            raise flow.FlowError(f"{formula.reason} at {failed['row'][0]}; {mend}")
        if failed.height:
            operator.emit(failed, "errors")
            rows = rows.filter(~fails)
    return rows.with_columns(pl.when(is_tuple).then(formula.result).alias(into))
