import json
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from flow.cli.arguments import Assignments, SpecFile, load

if TYPE_CHECKING:
    from flow.runtime.monitoring.status import Status


def status(
    spec: SpecFile,
    as_json: Annotated[bool, typer.Option("--json", help="Print what /api/status gives.")] = False,
    assignments: Assignments = None,
) -> None:
    """Show a running flow's counters, or a stopped flow's as of its last checkpoint."""
    from rich.console import Console

    from flow.cli.progress import full_view
    from flow.spec.settings import state_folder

    state = state_folder(load(spec, assignments))
    found = _live(state) or _stored(state)
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        console = Console()
        console.width = console.width if console.is_terminal else 120
        console.print(full_view(found))


def _live(state: Path) -> "Status | None":
    from flow.dashboard.client import Unreachable, messages

    with suppress(Unreachable):
        return next(messages(state, "/api/status"), None)
    return None


def _stored(state: Path) -> "Status":
    from flow.errors import StateError
    from flow.runtime.checkpoints import FLOW_OWNER
    from flow.runtime.monitoring.status import AT_REST
    from flow.state.store import read_store

    with read_store(state) as store:
        saved: Status | None = store.state(FLOW_OWNER).get("status")
        is_running = store.folder.holder() is not None
    if saved is None:
        raise StateError(f"there is no checkpoint in {state} yet")
    if is_running:
        return saved | {"time": time.time(), "reason": "the flow does not answer, so this is its last checkpoint"}
    if saved["state"] not in ("finished", "stopped"):
        saved |= {"state": "interrupted", "reason": "it failed or was killed; `flow run` resumes from this checkpoint"}
    for operator in saved["operators"].values():
        operator |= asdict(AT_REST)
    gone: Status = {"bottleneck": None, "next_round": None, "memory": {}, "workers": []}
    return {**saved, **gone, "ended": saved["time"], "time": time.time()}
