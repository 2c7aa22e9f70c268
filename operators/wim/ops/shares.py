"""Options that are a share of a whole, written 0.2 or "20%"."""

import re
from fractions import Fraction
from typing import Annotated

from pydantic import BeforeValidator, Field


def percentage(text: str) -> Fraction | None:
    """The exact share that a text such as "0.1%" stands for."""
    found = re.fullmatch(r"\s*(\d*\.?\d+(?:[eE]-?\d{1,2})?)\s*%\s*", text)
    return Fraction(found[1]) / 100 if found else None


def _share(value: object) -> float:
    share = percentage(value) if isinstance(value, str) else value
    if isinstance(share, bool) or not isinstance(share, int | float | Fraction) or not 0 <= share <= 1:
        raise ValueError('a share is a number from 0 to 1, such as 0.2, or a percentage in quotes, such as "20%"')
    return float(share)


Share = Annotated[float, BeforeValidator(_share, json_schema_input_type=float | str)]
PositiveShare = Annotated[Share, Field(gt=0)]
