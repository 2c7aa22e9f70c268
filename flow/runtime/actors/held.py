"""Output that waits on disk: an answer until it is whole, and a round that is kept to be replayed."""

from collections.abc import Collection

from flow.state.spool import Spool
from flow.state.state import State


class HeldRows:
    """A spool for each of an operator's outputs."""

    def __init__(self, state: State, prefix: str, outputs: Collection[str]) -> None:
        self._state = state
        self._prefix = prefix
        self._outputs = outputs

    def __getitem__(self, output: str) -> Spool:
        return self._state.spool(f"{self._prefix}:{output}")

    def clear(self) -> None:
        for output in self._outputs:
            self[output].clear()
