"""Keeps an expression's numbers whole. Polars lets an integer wrap around, and reads 1.5 as a decimal."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import polars as pl

_MULTIPLIES = re.compile(r"\*|\bpow", re.IGNORECASE)
_ADDS = re.compile(r"[-+]")
_LONG_DECIMAL = re.compile(r"(?:\d\.?){16}|\b(?:dec|decimal|numeric)\s*\(\s*(?:1[6-9]|[23]\d)", re.IGNORECASE)
_NARROW = (pl.Int8, pl.Int16, pl.Int32, pl.UInt8, pl.UInt16, pl.UInt32)


class Arithmetic:
    """For one expression, which is given without its quoted parts."""

    def __init__(self, sql: str) -> None:
        self._multiplies = bool(_MULTIPLIES.search(sql))
        self._calculates = self._multiplies or bool(_ADDS.search(sql))
        self._asks_for_digits = bool(_LONG_DECIMAL.search(sql))

    def widened(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """So that a count less a larger one is negative."""
        return rows.with_columns(pl.col(*_NARROW).cast(pl.Int64)) if self._calculates else rows

    def plain(self, values: pl.Series, read: Sequence[pl.DataType]) -> pl.Series:
        """A decimal becomes a float, which more formats take, unless the expression reads or asks for decimals."""
        if (
            not values.dtype.is_decimal()
            or self._asks_for_digits
            or any(t.is_decimal() or t == pl.Int128 for t in read)
        ):
            return values
        floats = values.cast(pl.Float64)
        if (floats.abs() >= 2**53).any():
            raise ValueError("the result has more digits than a number can keep; cast it AS decimal(38, 2) or to text")
        return floats

    def evaluate(self, run: Callable[[pl.LazyFrame], pl.Series], rows: pl.DataFrame, reads: Sequence[str]) -> pl.Series:
        """Where an integer may have overflowed, the expression is run again on wider ones. Raises ValueError."""
        values = run(self.widened(rows.lazy()))
        integers = [name for name in reads if self._calculates and rows.schema[name].is_integer()]
        if any(self._multiplies or _is_near_the_limit(rows[name]) for name in integers):
            with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):  # some functions take no wider
                wider = run(rows.lazy().cast(dict.fromkeys(integers, pl.Int128)))
                if values.cast(wider.dtype).ne_missing(wider).any():
                    raise ValueError("an integer overflows; cast it AS double, or AS decimal(38, 0)")
        return self.plain(values, [rows.schema[name] for name in reads])


def _is_near_the_limit(integers: pl.Series) -> bool:
    return integers.dtype == pl.UInt64 or bool((integers.cast(pl.Float64).abs() > 2**55).any())
