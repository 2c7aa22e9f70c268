from typing import Annotated

import typer

from flow.cli.arguments import Assignments, Inputs, Nodes, Outputs, SpecFile, load


def run(
    spec: SpecFile,
    fresh: Annotated[bool, typer.Option("--fresh", help="Erase this flow's state, and start over.")] = False,
    offline: Annotated[bool, typer.Option("--offline", help="Mine the stored pages, and fetch nothing.")] = False,
    assignments: Assignments = None,
    inputs: Inputs = None,
    nodes: Nodes = None,
    outputs: Outputs = None,
) -> None:
    """Run a spec or a program. An interrupted run resumes; after a finished one the next round starts."""
    from flow.cli.session import run_in_terminal

    run_in_terminal(load(spec, assignments, inputs, nodes, outputs), fresh=fresh, offline=offline)
