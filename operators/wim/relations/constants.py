"""The numbers and text that options hold."""

from decimal import Decimal
from typing import Annotated

import polars as pl
from pydantic import Field, StrictBool, StrictFloat, StrictInt, StrictStr

import flow
from operators.wim.relations.exact import DIGITS, is_wide, scale_of
from operators.wim.relations.relation import Attribute
from operators.wim.relations.values import comparable, describe, holds

Number = Annotated[StrictInt, Field(ge=-(2**63), lt=2**63)] | Annotated[StrictFloat, Field(allow_inf_nan=False)]
Constant = Number | StrictStr | StrictBool


def as_decimal(number: float) -> Decimal:
    """With the digits that the user wrote."""
    return Decimal(f"{Decimal(repr(number * 1)):f}")


def type_of(constant: Constant | Decimal) -> pl.DataType:
    return pl.Series([constant]).dtype


def check_fits(plan: flow.Plan, attribute: Attribute, constant: Constant, option: str) -> None:
    if not comparable(attribute.type, type_of(constant)):
        mend = "put it in quotes" if holds(attribute.type, "text") else "write a number, without quotes"
        can_mend = holds(attribute.type, "text") or holds(attribute.type, "number")
        cause = f'"{attribute.name}" holds {describe(attribute.type)}, which the {option} {constant!r} is not'
        plan.refuse(f"{cause}; {mend}" if can_mend else cause, option)


def type_with_default(plan: flow.Plan, attribute: Attribute, default: Constant | None) -> pl.DataType:
    """The type that holds both an attribute's values and its default. Integers stay integers if they can."""
    if default is None:
        return attribute.type
    check_fits(plan, attribute, default, "default")
    if isinstance(default, str):
        return pl.String()
    is_whole = attribute.type.is_integer() and float(default).is_integer() and abs(default) < 2**63
    if attribute.type == pl.Boolean and default in (0, 1):
        return pl.Boolean()
    if attribute.type.is_decimal():
        return pl.Decimal(DIGITS, max(scale_of(attribute.type), scale_of(type_of(as_decimal(default)))))
    return pl.Float64() if not is_whole else pl.Int128() if is_wide(attribute.type) else pl.Int64()
