"""A flow's counters as plain data, for the terminal, the dashboard and the last checkpoint."""

import time
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from flow.runtime.actor import Actor

if TYPE_CHECKING:
    from flow.runtime.run import Run

Status = dict[str, Any]


def flow_status(run: "Run") -> Status:
    """Call this on the trio thread. The result is JSON, and shares nothing with the flow."""
    return {
        "name": run.graph.name,
        "state": run.state,
        "reason": run.reason,
        "time": time.time(),
        "started": run.started,
        "checkpoint": run.checkpoints.last,
        "round": max(section.record.number for section in run.sections),
        "next_round": min((section.next_round for section in run.sections if section.next_round), default=None),
        "disk": {"used": run.disk.used, "free": run.disk.free},
        "operators": {name: _operator_status(actor) for name, actor in run.actors.items()},
        "channels": [
            {**asdict(channel.edge), "rows": channel.rows} for actor in run.actors.values() for channel in actor.inputs
        ],
        "workers": [asdict(worker) for worker in run.workers.status()],
    }


def _operator_status(actor: Actor) -> Status:
    return {
        "type": actor.node.type,
        "round": actor.section.record.number,
        "phase": actor.position.phase.value,
        **asdict(actor.meter.totals),
        **asdict(actor.meter.recent()),
        "seconds": dict(actor.meter.seconds),
        "inbox": {"bytes": actor.inbox.bytes, "capacity": actor.inbox.capacity, "loop_rows": len(actor.loop)},
        "progress": actor.operator.progress,
        "counts": dict(actor.operator.counts),
    }
