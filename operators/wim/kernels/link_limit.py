"""The limit on results that can grow far faster than their input."""

from typing import Annotated

from pydantic import Field

import flow

MAX_LINKS = 50_000_000

MaxLinks = Annotated[int, Field(ge=1), flow.Tuning]


def check_links(count: float, limit: int, mend: str) -> None:
    """Refuse a result that is known, or safely estimated, to have at least `count` links."""
    if count > limit:
        raise flow.FlowError(f"its result would have more than {limit:,} links; {mend}, or raise max_links")
