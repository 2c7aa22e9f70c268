"""The contract between `write` and a sink, which takes committed rounds to the URLs of one scheme.

Register a subclass of `Sink` under the entry-point group "flow.sinks", with the scheme as its name.
"""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl

from flow.plan import Plan
from flow.shape import Shape
from flow.signature import Signature


@dataclass(frozen=True)
class Delivery:
    """One committed round. It stays on disk until `Sink.deliver` has returned."""

    url: str
    """The `path`, with `{round}` and `{date}` filled in. It may hold a password."""
    batches: Iterable[pl.DataFrame]
    """Some megabytes each, the same at every reading and in every attempt. An empty round has none."""
    schema: pl.Schema
    """The columns of every batch."""
    rows: int
    signature: Signature
    """Who writes. A sink that could overwrite something stores this with its output, and asks `Signature.claim`."""
    previous: Signature | None = None
    """The signature of the round that this `write` sent to the same place before, if it did."""
    key: Sequence[str] = ()
    """The option `key`, as it was in this round. No row lacks it, and no two rows share it."""
    progress: int = 0
    """What an earlier attempt last gave to `note_progress`. After a kill it may be less."""
    note_progress: Callable[[int], None] = lambda progress: None
    """For a sink that delivers in steps, and need not repeat those that went through."""

    @property
    def id(self) -> str:
        """Unique to this round of this `write`, and the same in every attempt."""
        return self.signature.delivery

    @property
    def round(self) -> int:
        return self.signature.round


class Sink:
    """It is made when the spec is checked, so import heavy libraries in `deliver`."""

    takes: ClassVar[frozenset[str]] = frozenset()
    """The options of `write` that it reads, such as "table" and "key". Another of their kind is a mistake."""

    accumulates: ClassVar[bool] = False
    """The receiver takes every round as news. It is then not sent a round that `--offline` has merely repeated."""

    def __init__(self, url: str, options: Any, log: logging.Logger) -> None:
        self.url = url
        """The `path` as it was written. It may hold a password, and settings in its query."""
        self.options = options
        self.log = log

    def plan(self, plan: Plan, columns: Shape) -> None:
        """Check the URL and the options against the columns to be written. The receiver may be down: leave it alone."""

    def deliver(self, delivery: Delivery) -> None:
        """Hand over one round, or raise `Undelivered`. Rounds come in order, in a thread, while the flow goes on.

        After a failure or a kill the same delivery comes again. For it to count once, store its `id` with the rows.
        """
        raise NotImplementedError
