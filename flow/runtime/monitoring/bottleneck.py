"""Which operator holds a flow back, in words."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from flow.spec.graph import Edge

_NOTICEABLE_WAIT = 0.1
_SATURATED = 0.7
_SECONDS_BEHIND = 5


@dataclass(frozen=True)
class Load:
    busy: float = 0.0
    blocked: float = 0.0
    rate_in: float = 0.0
    backlog: int = 0
    """The rows that it has been sent and has not got through."""
    is_open_source: bool = False


@dataclass(frozen=True)
class Bottleneck:
    operator: str
    holds_back: list[str]
    """The operators that feed it and wait for it to take their rows."""
    text: str


def find_bottleneck(loads: Mapping[str, Load], edges: Sequence[Edge]) -> Bottleneck | None:
    """Being busy proves little, as a miner puts all its spare time to use. So the strongest evidence is tried first."""
    return _blocking(loads, edges) or _falling_behind(loads) or _setting_the_pace(loads) or _still_working(loads)


def _blocking(loads: Mapping[str, Load], edges: Sequence[Edge]) -> Bottleneck | None:
    """Waiting spreads upstream, so its cause is an operator that has blocked feeders and is itself mostly working."""
    waits = [edge for edge in edges if not edge.feedback and loads[edge.source].blocked >= _NOTICEABLE_WAIT]
    targets = (edge.target for edge in waits)
    causes = [name for name in targets if loads[name].busy > max(loads[name].blocked, _NOTICEABLE_WAIT)]
    if not causes:
        return None
    name = max(causes, key=lambda name: (loads[name].backlog > 0, round(loads[name].busy, 1), loads[name].backlog))
    feeders = list(dict.fromkeys(edge.source for edge in waits if edge.target == name))
    feeder = max(feeders, key=lambda feeder: loads[feeder].blocked)
    effect = f'"{feeder}" spends {loads[feeder].blocked:.0%} of its time waiting'
    return Bottleneck(name, feeders, f"{_named(name, loads)}, and {effect}.")


def _falling_behind(loads: Mapping[str, Load]) -> Bottleneck | None:
    behind = (name for name, load in loads.items() if load.backlog > max(1, _SECONDS_BEHIND * load.rate_in))
    if name := _saturated(behind, loads):
        return Bottleneck(name, [], f"{_named(name, loads)}, and {loads[name].backlog:,} rows wait for it.")
    return None


def _setting_the_pace(loads: Mapping[str, Load]) -> Bottleneck | None:
    sources = [name for name, load in loads.items() if load.is_open_source]
    if not sources:
        return None
    name = max(sources, key=lambda name: loads[name].busy)
    text = f'"{name}" sets the pace, and all that follows it keeps up.'
    if other := _saturated((other for other in loads if other not in sources), loads):
        text += f' The busiest of those is "{other}", at {loads[other].busy:.0%}.'
    return Bottleneck(name, [], text)


def _still_working(loads: Mapping[str, Load]) -> Bottleneck | None:
    name = _saturated(loads, loads)
    return Bottleneck(name, [], f"{_named(name, loads)}.") if name else None


def _saturated(names: Iterable[str], loads: Mapping[str, Load]) -> str | None:
    """The busiest of these, if it has little time to spare."""
    busiest = max(names, key=lambda name: loads[name].busy, default=None)
    return busiest if busiest and loads[busiest].busy >= _SATURATED else None


def _named(name: str, loads: Mapping[str, Load]) -> str:
    return f'"{name}" is the bottleneck: it is busy {loads[name].busy:.0%} of the time'
