"""An actor's inputs, and which of them have ended."""

from collections.abc import Callable, Collection

from flow.runtime.channels.inbox import Inbox
from flow.spec.graph import Node


class Ports:
    def __init__(self, node: Node, inbox: Inbox, is_done: Callable[[str], bool]) -> None:
        """`is_done` tells whether the operator of that name has sent all of its round."""
        self.loop = next((edge.port for edge in node.edges if edge.feedback), None)
        """The port that takes feedback. It ends last, once the loop has run dry."""
        self._names = [port for port in node.schemas if port != self.loop]
        self._edges = node.edges
        self._inbox = inbox
        self._is_done = is_done

    @property
    def are_all_sent(self) -> bool:
        """Every input but feedback has sent all of its round."""
        return all(edge.feedback or self._is_done(edge.source) for edge in self._edges)

    def next_to_end(self, ended: Collection[str]) -> str | None:
        """A port whose rows have all been sent and taken, and for which end_input is owed."""
        return next((port for port in self._names if port not in ended and self._is_drained(port)), None)

    def _is_drained(self, port: str) -> bool:
        sources = (edge.source for edge in self._edges if edge.port == port)
        return not self._inbox.holds(port) and all(map(self._is_done, sources))
