"""Which operator holds a flow back, in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from flow.runtime.meter import Recent
from flow.spec.graph import Edge

_NOTICEABLE_WAIT = 0.1
_SATURATED = 0.7


@dataclass(frozen=True)
class Bottleneck:
    operator: str
    holds_back: list[str]
    """The operators that feed it and wait for it to take their rows."""
    text: str


def find_bottleneck(shares: Mapping[str, Recent], edges: Sequence[Edge]) -> Bottleneck | None:
    """Waiting spreads upstream, so the cause is a busy operator whose feeders are blocked. Else it is the busiest."""
    waiting: dict[str, list[str]] = {}
    for edge in edges:
        if not edge.feedback and shares[edge.source].blocked >= _NOTICEABLE_WAIT:
            waiting.setdefault(edge.target, []).append(edge.source)
    causes = [name for name in waiting if shares[name].busy > max(shares[name].blocked, _NOTICEABLE_WAIT)]
    # Of two that are about as busy, the later one is filling its inbox, and will block the other.
    name = max(reversed(causes or list(shares)), key=lambda name: round(shares[name].busy, 1))
    busy = f"it is busy {shares[name].busy:.0%} of the time"
    if causes:
        feeders = list(dict.fromkeys(waiting[name]))
        feeder = max(feeders, key=lambda feeder: shares[feeder].blocked)
        waits = f'"{feeder}" spends {shares[feeder].blocked:.0%} of its time waiting'
        return Bottleneck(name, feeders, f'"{name}" is the bottleneck: {busy}, and {waits}.')
    if shares[name].busy < _SATURATED:
        return None
    if any(edge.target == name and not edge.feedback for edge in edges):
        return Bottleneck(name, [], f'"{name}" is the bottleneck: {busy}.')
    return Bottleneck(name, [], f'"{name}" sets the pace: {busy}, and all that follows keeps up.')
