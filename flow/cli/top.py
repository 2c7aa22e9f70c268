from flow.cli.arguments import Assignments, SpecFile, load


def top(spec: SpecFile, assignments: Assignments = None) -> None:
    """Watch a running flow's rates, waits and counters, until it ends or Ctrl-C."""
    from contextlib import suppress

    from rich.console import Console
    from rich.live import Live

    from flow.cli.progress import full_view
    from flow.dashboard.client import messages
    from flow.errors import FlowError
    from flow.spec.settings import state_folder

    state, console = state_folder(load(spec, assignments)), Console()
    with suppress(KeyboardInterrupt), Live(console=console, auto_refresh=False) as live:
        for event in messages(state, "/api/events"):
            if console.is_terminal:
                live.update(full_view(event["status"]), refresh=True)
            else:
                console.print(full_view(event["status"]), "")
                console.file.flush()
            if event["status"]["ended"]:
                return
        raise FlowError("the flow has gone without a last checkpoint; `flow run` resumes it")
