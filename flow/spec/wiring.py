"""`input` and `feedback`, read into edges and put in an order in which each operator follows its inputs."""

import re
from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from flow.errors import Problem, suggest
from flow.operator import Port
from flow.spec.graph import Edge
from flow.spec.spec import Declaration


def read_edges(
    declaration: Declaration, ports: Sequence[Port], names: Collection[str], folder: Path, problems: list[Problem]
) -> list[Edge]:
    edges: list[Edge] = []

    def report(message: str, *path: str) -> None:
        problems.append(Problem(declaration.place_of(*path), f'operator "{declaration.name}"{message}'))

    def connect(sources: object, port: str, key: str) -> None:
        listed = sources if isinstance(sources, list) and sources else [sources]
        for source in listed:
            if not isinstance(source, str):
                report(f': {key} must be an operator\'s name, "name.output", or a list of those', key, port)
                continue
            name, _, output = source.partition(".")
            if name in names:
                edges.append(Edge(name, output or "main", declaration.name, port, feedback=key == "feedback"))
            else:
                others = [other for other in names if other != declaration.name]
                is_file = bool(re.search(r"/|\.(csv|tsv|txt|jsonl?|parquet|warc|gz)$", source))
                hint = '; a file or a site needs a "read" or a "crawl" of its own' if is_file else suggest(name, others)
                report(f': its {key} "{source if is_file else name}" is not an operator{hint}', key, port)

    for name in (port.name for port in ports if port.is_option):
        source = str(declaration.values.get(name, ""))
        if source.partition(".")[0] in names and not (folder / source).is_file():
            connect(source, name, name)
    ports = [port for port in ports if not port.is_option]
    port_names = [port.name for port in ports]
    example = "input = {" + ", ".join(f'{port.name} = "…"' for port in ports if port.required) + "}"
    given = declaration.values.get("input", {})
    if not ports:
        for key in declaration.values.keys() & {"input", "feedback"}:
            report(f" takes no {key}", key)
        return edges
    if not isinstance(given, dict):
        given = {port_names[0]: given}
    elif unknown := [port for port in given if port not in port_names]:
        report(f' has no port "{unknown[0]}"{suggest(unknown[0], port_names)}', "input", unknown[0])
        return edges
    for port, sources in given.items():
        connect(sources, port, "input")
    if missing := [port.name for port in ports if port.required and port.name not in given]:
        several = sum(port.required for port in ports) > 1
        hint = f' for its port "{missing[0]}"; write {example}' if several else '; add input = "<an operator\'s name>"'
        if given or not any(suggest(key, ["input"]).endswith("?") for key in declaration.values.keys() - {"input"}):
            report(f" needs an input{hint}", "input")
    if "feedback" in declaration.values:
        connect(declaration.values["feedback"], port_names[0], "feedback")
    return edges


def upstream_first(
    declarations: dict[str, Declaration], edges: dict[str, list[Edge]], problems: list[Problem]
) -> list[str]:
    """Reports each undeclared cycle, and breaks it to look for more."""
    inputs = {name: [edge.source for edge in edges.get(name, ()) if not edge.feedback] for name in declarations}
    while True:
        try:
            return list(TopologicalSorter(inputs).static_order())
        except CycleError as error:
            chain = error.args[1]
            message = (
                f"these operators form a cycle: {' -> '.join(chain)}; if a loop is meant, "
                f'give "{chain[-1]}" feedback = "{chain[-2]}" in place of that input'
            )
            problems.append(Problem(declarations[chain[-1]].place_of("input"), message))
            inputs[chain[-1]] = [source for source in inputs[chain[-1]] if source != chain[-2]]
