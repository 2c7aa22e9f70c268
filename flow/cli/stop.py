import sys
import time
from typing import Annotated

import typer

from flow.cli.arguments import Assignments, SpecFile, load


def stop(
    spec: SpecFile,
    finish: Annotated[bool, typer.Option("--finish", help="End the round first, so that results are written.")] = False,
    assignments: Assignments = None,
) -> None:
    """Stop a running flow, and wait until it has. The next `flow run` resumes it."""
    from flow.spec.settings import state_folder
    from flow.state.folder import Folder

    folder = Folder(state_folder(load(spec, assignments)))
    holder = folder.holder()
    if holder is None:
        print(f"{spec} is not running", file=sys.stderr)
        return
    folder.request("finish" if finish else "stop")
    while folder.holder() == holder:
        time.sleep(0.05)
    print(f"{spec} has {'finished' if finish else 'stopped'}", file=sys.stderr)
