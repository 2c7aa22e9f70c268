"""What `write` remembers of a round, and the queue in which committed rounds wait for their receiver."""

import time
from dataclasses import dataclass

import polars as pl

import flow
from flow import stored_as


@dataclass
class RowTally(flow.Record):
    """The rows of the open round so far."""

    rows: int = stored_as("rows", 0)
    digest: int = stored_as("digest", 0)
    """The same for the same rows in any order."""

    def add(self, rows: pl.DataFrame, with_digest: bool) -> None:
        self.rows += rows.height
        if with_digest and (own := rows.drop("round", strict=False)).width:
            self.digest = (self.digest + int(own.hash_rows().sum())) % 2**64


@dataclass
class CommittedRound(flow.Record):
    identity: str = stored_as("key", "")
    """The path as it is in the spec, with the format and table. With another, the next round is a first one."""
    file: str = stored_as("file", "")
    """The path with its placeholders filled in: relative to the spec, or a URL without its secrets."""
    signed: str = stored_as("signed", "")
    started: float = stored_as("started", 0.0)
    columns: list[str] = stored_as("columns", [])
    key: list[str] = stored_as("key_columns", [])
    rows: int = stored_as("rows", 0)
    digest: int = stored_as("digest", 0)
    is_first: bool = stored_as("was_first", False)
    signed_before: str = stored_as("signed_before", "")
    """Of the round before, if that went to the same file."""

    spool: str = stored_as("spool", "")
    """Holds the rows for a sink. A file has them already, and waits only for `command`."""
    progress: int = stored_as("progress", 0)
    is_sent: bool = stored_as("is_sent", False)
    """The sink has the round, and only `command` is left."""
    has_copy: bool = stored_as("has_copy", False)
    """A later round has replaced the file, so `command` gets a copy of this one."""

    @property
    def signature(self) -> flow.Signature:
        signature = flow.Signature.loads(self.signed)
        assert signature
        return signature

    @property
    def previous(self) -> flow.Signature | None:
        return flow.Signature.loads(self.signed_before)

    def fill_in(self, path: str) -> str:
        date = time.strftime("%Y-%m-%d", time.gmtime(self.started))
        return path.replace("{round}", str(self.signature.round)).replace("{date}", date)


class DeliveryQueue:
    """Rounds join it in `after_round`, which may be called again and must leave the state alone until `save`."""

    def __init__(self, state: flow.State) -> None:
        self._state = state
        saved = state.get("queue", {"waiting": [], "delivered": ""})
        self.waiting = [CommittedRound.load(round) for round in saved["waiting"]]
        self.is_changed = False
        self._delivered: str = saved["delivered"]

    def add(self, round: CommittedRound) -> None:
        newest = [waiting.signature.delivery for waiting in self.waiting[-1:]]
        if round.signature.delivery not in (self._delivered, *newest):
            self.waiting.append(round)
            self.is_changed = True

    def pop(self) -> CommittedRound:
        round = self.waiting[0]
        self._delivered, self.is_changed = round.signature.delivery, True
        del self.waiting[0]
        self.save()
        return round

    def save(self) -> None:
        if self.is_changed or any(round.progress for round in self.waiting[:1]):
            self.is_changed = False
            waiting = [round.dump() for round in list(self.waiting)]
            self._state.put("queue", {"waiting": waiting, "delivered": self._delivered})
