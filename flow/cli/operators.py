import sys
from typing import Annotated

import typer

from flow.errors import suggest
from flow.registry import operator_types


def operators(
    type: Annotated[str | None, typer.Argument(metavar="[TYPE]", help='An operator type, or "flow".')] = None,
    page: Annotated[bool, typer.Option("--page", help="Print the whole reference as Markdown.")] = False,
) -> None:
    """List the operator types, or show one's options, ports and outputs."""
    from flow.reference.page import index, operator_entry, settings_entry, whole_page

    if type not in (None, "flow", *operator_types()):
        raise typer.BadParameter(f'there is no type "{type}"{suggest(str(type), operator_types())}', param_hint="TYPE")
    if type:
        text = settings_entry() if type == "flow" else operator_entry(type)
        text += "\n\n† This can be changed in mid-round, and disturbs nothing." * ("†" in text)
    else:
        text = whole_page() if page else f"{index()}\n\n`flow operators TYPE` shows a type's options and outputs."
    if page or not sys.stdout.isatty():
        print(text)
    else:
        from rich.console import Console
        from rich.markdown import Markdown

        Console().print(Markdown(text))
