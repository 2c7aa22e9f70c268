import json
from contextlib import suppress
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
    found = live_status(state) or _stored(state)
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        console = Console()
        console.width = console.width if console.is_terminal else 120
        console.print(full_view(found))


def live_status(state: Path) -> "Status | None":
    from flow.dashboard.client import Unreachable, messages

    with suppress(Unreachable):
        return next(messages(state, "/api/status"), None)
    return None


def _stored(state: Path) -> "Status":
    from flow.runtime.monitoring.status import stored_status
    from flow.state.store import read_store

    with read_store(state) as store:
        return stored_status(store)
