"""An actor's inputs, and which of them have ended."""

from collections.abc import Collection

from flow.runtime.channels.channel import Channel
from flow.runtime.channels.inbox import Inbox
from flow.spec.graph import Node


class Ports:
    def __init__(self, node: Node, channels: list[Channel], inbox: Inbox) -> None:
        self.loop = next((edge.port for edge in node.edges if edge.feedback), None)
        """The port that takes feedback. It ends last, once the loop has run dry."""
        self._names = [port for port in node.schemas if port != self.loop]
        self._channels = channels
        self._inbox = inbox

    @property
    def are_marked(self) -> bool:
        """Every input but feedback has sent all of its round."""
        return all(channel.edge.feedback or channel.source.is_done for channel in self._channels)

    def next_to_end(self, ended: Collection[str]) -> str | None:
        """A port whose rows have all been sent and taken, and for which end_input is owed."""
        return next((port for port in self._names if port not in ended and self._is_drained(port)), None)

    def _is_drained(self, port: str) -> bool:
        sources = (channel.source for channel in self._channels if channel.edge.port == port)
        return not self._inbox.holds(port) and all(source.is_done for source in sources)
