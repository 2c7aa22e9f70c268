"""The status in Prometheus's text format."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from flow.runtime.monitoring.status import Status
from flow.spec.graph import Graph

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4

_STATES = ("starting", "running", "resting", "paused", "finishing", "stopping", "finished", "stopped", "failed")
_TOTALS = {
    "rows_in": "Rows taken.",
    "rows_out": "Rows given on the main output.",
    "bytes_in": "Bytes taken.",
    "bytes_out": "Bytes given on the main output.",
    "errors": "Rows given on the errors output.",
}


def exposition(status: Status, graph: Graph) -> bytes:
    return generate_latest(_Collected([*_flow_metrics(status), *_operator_metrics(status), *_declared(status, graph)]))


@dataclass
class _Collected:
    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics


def _flow_metrics(status: Status) -> Iterator[Metric]:
    states = GaugeMetricFamily("flow_state", "1 for the state that the flow is in.", labels=["state"])
    for state in _STATES:
        states.add_metric([state], state == status["state"])
    yield states
    for name, description, value in (
        ("round", "The number of the latest round.", status["round"]),
        ("start_time_seconds", "When this process began the run.", status["started"]),
        ("checkpoint_time_seconds", "When nothing was last left unsaved.", status["checkpoint"]),
        ("driver_memory_bytes", "The driver's resident memory.", status["memory"]["driver"]),
        ("worker_memory_bytes", "The local workers' resident memory.", status["memory"]["workers"]),
        ("state_bytes", "The size of the state folder.", status["disk"]["used"]),
        ("disk_free_bytes", "The room left on the state's disk.", status["disk"]["free"]),
        ("workers", "Workers that are running.", len(status["workers"])),
    ):
        if value is not None:
            yield GaugeMetricFamily(f"flow_{name}", description, value)


def _operator_metrics(status: Status) -> Iterator[Metric]:
    totals = {key: CounterMetricFamily(f"flow_{key}", text, labels=["operator"]) for key, text in _TOTALS.items()}
    outputs = CounterMetricFamily("flow_output_rows", "Rows given on each output.", labels=["operator", "output"])
    seconds = CounterMetricFamily("flow_operator_seconds", "Time spent.", labels=["operator", "activity"])
    inbox = GaugeMetricFamily("flow_inbox_bytes", "What waits for an operator.", labels=["operator"])
    for name, operator in status["operators"].items():
        for key, total in totals.items():
            total.add_metric([name], operator[key])
        for output, rows in operator["outputs"].items():
            outputs.add_metric([name, output], rows)
        for activity, spent in operator["seconds"].items():
            seconds.add_metric([name, activity], spent)
        inbox.add_metric([name], operator["inbox"]["bytes"])
    yield from (*totals.values(), outputs, seconds, inbox)


def _declared(status: Status, graph: Graph) -> Iterator[Metric]:
    """An operator's own counters, as flow_TYPE_NAME."""
    families: dict[str, CounterMetricFamily | GaugeMetricFamily] = {}
    for name, node in graph.nodes.items():
        counts = status["operators"][name]["counts"]
        for counter in node.operator.counters:
            kind = CounterMetricFamily if counter.kind == "total" else GaugeMetricFamily
            metric = _identifier(f"flow_{node.type}_{counter.name}")
            labels = ["operator", _identifier(counter.by)] if counter.by else ["operator"]
            family = families.setdefault(metric, kind(metric, counter.description, labels=labels))
            if counter.by:
                for key, value in counts.items():
                    if key.startswith(f"{counter.name}."):
                        family.add_metric([name, key.removeprefix(f"{counter.name}.")], value)
            else:
                family.add_metric([name], counts.get(counter.name, 0))
    yield from families.values()


def _identifier(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", name)
