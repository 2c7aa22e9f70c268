"""What a plug-in needs to add a command: a Typer function, registered in the entry-point group "flow.commands".

Every command's module is imported at each start, so import heavy modules, `flow.inspection` too, inside the function.
"""

from flow.cli.arguments import Assignments, SpecFile, load

__all__ = ["Assignments", "SpecFile", "load"]
