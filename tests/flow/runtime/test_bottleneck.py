import pytest

from flow.runtime.bottleneck import find_bottleneck
from flow.runtime.meter import Recent
from flow.spec.graph import Edge

EDGES = [Edge(source, "main", target, "input") for source, target in ("ab", "bc", "ad")]


@pytest.mark.parametrize(
    ("busy", "blocked", "name", "words"),
    [
        ({"a": 0.1, "b": 0.3, "c": 1.0}, {"a": 0.9, "b": 0.7}, "c", '"b" spends 70% of its time waiting'),
        ({"a": 0.4, "b": 0.2, "d": 0.95}, {"a": 0.6}, "d", "is the bottleneck: it is busy 95%"),
        ({"a": 1.0, "b": 0.5, "c": 0.9}, {"b": 0.5}, "c", "is the bottleneck"),
        ({"a": 0.99, "b": 0.3}, {}, "a", "sets the pace"),
        ({"a": 1.0, "b": 0.98}, {}, "b", "is the bottleneck: it is busy 98% of the time."),
    ],
)
def test_waiting_is_traced_to_its_cause(busy, blocked, name, words):
    found = find_bottleneck({key: Recent(busy.get(key, 0), 0, blocked.get(key, 0), 0, 0) for key in "abcd"}, EDGES)
    assert (found.operator, words in found.text) == (name, True)


def test_a_flow_with_time_to_spare_has_none():
    assert find_bottleneck(dict.fromkeys("abcd", Recent(0.3, 0.7, 0, 0, 0)), EDGES) is None
