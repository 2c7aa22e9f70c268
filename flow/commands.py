"""What a plug-in needs to add a command: a Typer function, registered in the entry-point group "flow.commands".

Every command's module is imported at each start, so import heavy modules, `flow.inspection` too, inside the function.
"""

from flow.cli.arguments import Assignments, Inputs, SpecFile, load
from flow.cli.show import names_a_spec, show_flow

__all__ = ["Assignments", "Inputs", "SpecFile", "load", "names_a_spec", "show_flow"]
