"""A flow's counters as plain data, for the terminal, the dashboard and the last checkpoint."""

import math
import os
import time
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import psutil

from flow.runtime.actors.actor import Actor
from flow.runtime.actors.position import Phase
from flow.runtime.channels.meter import Recent
from flow.runtime.monitoring.bottleneck import Load, find_bottleneck
from flow.spec.graph import Edge

if TYPE_CHECKING:
    from flow.runtime.run import Run

Status = dict[str, Any]

AT_REST = Recent(busy=0.0, idle=1.0, blocked=0.0, rate_in=0.0, rate_out=0.0)


def flow_status(run: "Run") -> Status:
    """Call this on the trio thread. The result is JSON, and shares nothing with the flow."""
    recent = {name: AT_REST if run.outcome else actor.meter.recent() for name, actor in run.actors.items()}
    loads = {name: _load(actor, recent[name]) for name, actor in run.actors.items()}
    bottleneck = find_bottleneck(loads, run.graph.edges) if run.state in ("running", "finishing") else None
    workers = [{**asdict(worker), "memory": _memory(worker.pid)} for worker in run.workers.status()]
    return {
        "name": run.graph.name,
        "state": run.state,
        "reason": run.reason,
        "paused": run.control.paused,
        "bottleneck": bottleneck and asdict(bottleneck),
        "time": time.time(),
        "started": run.started,
        "ended": run.ended,
        "checkpoint": run.checkpoints.last,
        "checkpoint_every": run.graph.settings.checkpoint,
        "still_for": time.monotonic() - max(actor.turns.last for actor in run.actors.values()),
        "round": max(section.record.number for section in run.sections),
        "next_round": min((section.next_round for section in run.sections if section.next_round), default=None),
        "memory": {"driver": _memory(os.getpid()), "workers": sum(worker["memory"] or 0 for worker in workers)},
        "disk": {"used": run.disk.used, "free": run.disk.free},
        "operators": {name: _operator_status(actor, recent[name]) for name, actor in run.actors.items()},
        "channels": [_channel_status(actor, edge) for actor in run.actors.values() for edge in actor.node.edges],
        "workers": workers,
    }


def _operator_status(actor: Actor, recent: Recent) -> Status:
    progress = actor.operator.progress
    return {
        "type": actor.node.type,
        "round": actor.record.number,
        "phase": actor.position.phase.value,
        **asdict(actor.meter.totals),
        **asdict(recent),
        "seconds": dict(actor.meter.seconds),
        "inbox": {"bytes": actor.inbox.bytes, "capacity": actor.inbox.capacity, "loop_rows": len(actor.loop)},
        "progress": list(progress) if progress and all(map(math.isfinite, progress)) else None,
        # Copied in one step, as the operator's thread may be adding a key.
        "counts": {key: value for key, value in dict(actor.operator.counts).items() if math.isfinite(value)},
    }


def _channel_status(target: Actor, edge: Edge) -> Status:
    inbox = target.inbox
    return {
        **asdict(edge),
        "rows": _rows_sent(target, edge),
        "fill": None if edge.feedback else min(1.0, inbox.bytes / inbox.capacity),
    }


def _load(actor: Actor, recent: Recent) -> Load:
    is_open, is_source = actor.position.phase is Phase.OPEN, all(edge.feedback for edge in actor.node.edges)
    sent = sum(_rows_sent(actor, edge) for edge in actor.node.edges)
    backlog = sent - actor.meter.totals.rows_in if is_open and not is_source else 0
    return Load(recent.busy, recent.blocked, recent.rate_in, backlog, is_open and is_source)


def _rows_sent(target: Actor, edge: Edge) -> int:
    return target.sources[edge.source].meter.totals.outputs.get(edge.output, 0)


def _memory(pid: int | None) -> int | None:
    with suppress(psutil.Error):
        return psutil.Process(pid).memory_info().rss if pid else None
    return None
