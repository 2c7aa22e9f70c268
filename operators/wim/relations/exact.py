"""Keeping every digit of large integers and of fixed-point decimals."""

import polars as pl

import flow

DIGITS = 38
"""The most that Polars' widest integers and its decimals always hold."""


def is_wide(type: pl.DataType) -> bool:
    return type in (pl.UInt64, pl.Int128)


def scale_of(type: pl.DataType) -> int:
    return type.scale if isinstance(type, pl.Decimal) else 0


def loses_digits(values: pl.Expr, own: pl.DataType, type: pl.DataType) -> pl.Expr:
    """True for the values that would come back changed from another type."""
    if own == type or not (own.is_integer() or own.is_decimal()):
        return pl.lit(False)
    return values.cast(type, strict=False).cast(own, strict=False).ne_missing(values)


def converted(values: pl.Series, type: pl.DataType, name: str) -> pl.Series:
    """The values in a type that they must share with others."""
    if (lost := values.to_frame("value").filter(loses_digits(pl.col("value"), values.dtype, type))).height:
        raise flow.FlowError(
            f'"{name}" holds {lost["value"][0]}, which would be rounded among the fractions that it joins; '
            "give both sides one type with a derive, or use a whole number as the default"
        )
    return values.cast(type)
