"""The numbers and text that options hold."""

from typing import Annotated

import polars as pl
from pydantic import Field, StrictBool, StrictFloat, StrictInt, StrictStr

import flow
from operators.wim.relations.relation import Attribute
from operators.wim.relations.values import comparable, describe, holds

Number = Annotated[StrictInt, Field(ge=-(2**63), lt=2**63)] | Annotated[StrictFloat, Field(allow_inf_nan=False)]
Constant = Number | StrictStr | StrictBool


def type_of(constant: Constant) -> pl.DataType:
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
    return pl.Int64() if is_whole else pl.Float64()
