"""Who wrote an output. It is stored with the output, so that it outlasts `--fresh` and other flows can see it."""

import json
from dataclasses import dataclass
from typing import Literal

from flow.errors import FlowError

Claim = Literal["replace", "add", "copy first", "done"]


@dataclass(frozen=True)
class Signature:
    flow: str
    """The spec's name."""
    folder: str
    """A digest of the spec's folder, which tells two specs of one name apart."""
    token: str
    """Made at random with the operator's state. By this a flow is still known after it was moved or renamed."""
    operator: str
    pattern: str
    """The placeholders in the path, such as "{round}"."""
    keeps_all: bool
    round: int
    """Zero for a command such as `flow export`, which never replaces the output of a `write`."""
    delivery: str
    """Unique to one round of one operator. Empty while the output is unfinished."""
    stamp: str = ""
    """Something that changes when the output is edited, such as a file's size and time."""

    def dumps(self) -> str:
        """One line of ASCII."""
        who = [self.flow, self.folder, self.token, self.operator]
        return json.dumps([1, *who, self.pattern, self.keeps_all, self.round, self.delivery, self.stamp])

    @classmethod
    def loads(cls, text: str | bytes | None) -> "Signature | None":
        try:
            return cls(*json.loads(text or "")[1:10])
        except (ValueError, TypeError, KeyError):
            return None

    def is_of_flow(self, other: "Signature") -> bool:
        return bool(self.token and self.token == other.token) or (self.flow, self.folder) == (other.flow, other.folder)

    def claim(self, found: "Signature | None", output: str, is_edited: bool = False) -> Claim:
        """What this writer may do with an output that exists and bears `found`. Raises `FlowError` if nothing.

        It may "replace" the output or "add" to it. With "copy first" it may replace it once a copy is kept, and "done"
        says that this very round is in it already.
        """
        if found is None:
            return "copy first"
        if self.delivery and found.delivery == self.delivery:
            return "done"
        way_out = "choose another `path`, or move it away"
        if found.round and not self.round:
            raise FlowError(f'{output} is the output of "{found.operator}" in the flow "{found.flow}"; {way_out}')
        if not self.is_of_flow(found):
            if found.keeps_all or not found.delivery:
                what = "holds the history of" if found.delivery else "is being written by"
                raise FlowError(f'{output} {what} "{found.operator}" in another flow, "{found.flow}"; {way_out}')
            return "copy first"
        if not found.delivery:
            return "replace"
        has_started_over = found.token != self.token and found.round >= self.round
        if found.keeps_all and self.keeps_all and not has_started_over:
            return "add"
        is_same_write = (found.operator, found.pattern) == (self.operator, self.pattern)
        is_history = found.keeps_all or self.keeps_all or "{round}" in found.pattern
        return "replace" if is_same_write and not (is_history or is_edited) else "copy first"
