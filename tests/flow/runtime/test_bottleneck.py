import pytest

from flow.runtime.monitoring.bottleneck import Load, find_bottleneck
from flow.spec.graph import Edge

EDGES = [Edge(source, "main", target, "input") for source, target in ("ab", "bc", "ad")]
SOURCE = Load(0.9, is_open_source=True)


def found(**loads):
    return find_bottleneck({name: loads.get(name, Load()) for name in "abcd"}, EDGES)


@pytest.mark.parametrize(
    ("loads", "name", "words"),
    [
        ({"a": Load(0.1, 0.9), "b": Load(0.3, 0.7), "c": Load(1)}, "c", '"b" spends 70% of its time waiting'),
        ({"a": Load(0.4, 0.6), "b": Load(1), "d": Load(0.9, backlog=50)}, "d", "is the bottleneck: it is busy 90%"),
        ({"a": SOURCE, "b": Load(0.8, rate_in=10, backlog=1200)}, "b", "1,200 rows wait for it"),
        ({"a": SOURCE, "b": Load(1, rate_in=50, backlog=20)}, "a", 'keeps up. The busiest of those is "b", at 100%'),
        ({"a": Load(0.05, is_open_source=True)}, "a", "sets the pace"),
        ({"c": Load(0.98)}, "c", "is the bottleneck: it is busy 98% of the time."),
    ],
)
def test_waiting_is_traced_to_its_cause(loads, name, words):
    bottleneck = found(**loads)
    assert (bottleneck.operator, words in bottleneck.text) == (name, True)


def test_a_flow_with_time_to_spare_has_none():
    assert found(b=Load(0.3)) is None
