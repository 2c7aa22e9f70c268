"""The `flow why` command."""

from typing import Annotated

import typer

from flow.commands import Assignments, SpecFile, load


def why(
    spec: SpecFile,
    url: Annotated[str, typer.Argument(metavar="URL", show_default=False)],
    assignments: Assignments = None,
) -> None:
    """Tell how a crawl found a URL and what became of it, or what keeps it out. The flow may be running."""
    from crawler.crawl import Crawl
    from flow import FlowError
    from flow.inspection import compile_spec, opened, printable

    graph = compile_spec(load(spec, assignments))
    if not (crawls := [name for name, node in graph.nodes.items() if isinstance(node.operator, Crawl)]):
        raise FlowError(f"{spec} has no crawl")
    for name in crawls:
        with opened(graph, name) as crawl:
            lines = str(crawl.reply("why", url)).split("\n")
        print(*[f"{name}:"] * (len(crawls) > 1), *map(printable, lines), sep="\n")
