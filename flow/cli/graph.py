import json
from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from flow.cli.arguments import Assignments, Inputs, Nodes, Outputs, SpecFile, load

if TYPE_CHECKING:
    from flow.spec.graph import Edge, Graph


class Notation(StrEnum):
    MERMAID = "mermaid"
    DOT = "dot"


def graph(
    spec: SpecFile,
    notation: Annotated[Notation, typer.Option("--format", help="The language to draw in.")] = Notation.MERMAID,
    assignments: Assignments = None,
    inputs: Inputs = None,
    nodes: Nodes = None,
    outputs: Outputs = None,
) -> None:
    """Print a spec's graph as Mermaid or DOT. Feedback is dashed."""
    from flow.spec.compile import compile_spec

    draw = _mermaid if notation is Notation.MERMAID else _dot
    print(*draw(compile_spec(load(spec, assignments, inputs, nodes, outputs))), sep="\n")


def _mermaid(graph: "Graph") -> Iterator[str]:
    """Nodes are numbered, as Mermaid reserves names such as "end"."""
    ids = {name: f"n{number}" for number, name in enumerate(graph.nodes, 1)}
    yield "flowchart LR"
    for name, node in graph.nodes.items():
        yield f'    {ids[name]}["{name} ({node.type})"]'
    for edge in graph.edges:
        label = f'|"{text}"|' if (text := _label(edge, graph)) else ""
        yield f"    {ids[edge.source]} {'-.->' if edge.feedback else '-->'}{label} {ids[edge.target]}"


def _dot(graph: "Graph") -> Iterator[str]:
    yield f"digraph {_quoted(graph.name)} {{"
    yield "    rankdir=LR;"
    yield "    node [shape=box, style=rounded];"
    for name, node in graph.nodes.items():
        yield f"    {_quoted(name)} [label={_quoted(f'{name} ({node.type})')}];"
    for edge in graph.edges:
        label = _label(edge, graph)
        attributes = [f"label={_quoted(label)}"] * bool(label) + ["style=dashed", "constraint=false"] * edge.feedback
        listed = f" [{', '.join(attributes)}]" if attributes else ""
        yield f"    {_quoted(edge.source)} -> {_quoted(edge.target)}{listed};"
    yield "}"


def _label(edge: "Edge", graph: "Graph") -> str:
    """The output and the port, where there is a choice."""
    names_port = len(graph.nodes[edge.target].schemas) > 1 and not edge.feedback and edge.port != "input"
    return " ".join([edge.output] * (edge.output != "main") + [f"as {edge.port}"] * names_port)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
