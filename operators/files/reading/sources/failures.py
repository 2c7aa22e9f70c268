"""The connections are shared with `write`, and report a failure as it does."""

from collections.abc import Iterator
from contextlib import contextmanager

import flow


@contextmanager
def while_reading() -> Iterator[None]:
    try:
        yield
    except flow.Undelivered as error:
        raise (flow.FlowError if error.lasting else flow.Unavailable)(str(error)) from None
