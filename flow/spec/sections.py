"""The groups of operators that share their rounds: those connected without passing an operator that cuts rounds."""

from flow.errors import Problem
from flow.spec.graph import Node


def find_sections(nodes: dict[str, Node], problems: list[Problem]) -> list[list[str]]:
    group = {name: {name} for name in nodes}
    for node in nodes.values():
        for edge in () if node.plan.cut else node.edges:
            joined = group[edge.source] | group[edge.target]
            group.update(dict.fromkeys(joined, joined))
    for node in nodes.values():
        if not node.plan.cut:
            continue
        if any(edge.feedback for edge in node.edges):
            message = f'operator "{node.name}" cuts rounds, so it takes no feedback; give that to one after it'
            problems.append(Problem(node.declaration.place_of("feedback"), message))
            continue
        upstream = _ancestors(nodes, node)
        others = (other for name, other in nodes.items() if name in group[node.name] and other is not node)
        if rival := next((o for o in others if o.plan.repeats or o.plan.cut or o.name in upstream), None):
            message = (
                f'operator "{node.name}" cuts rounds of its own, which cannot meet the rounds of "{rival.name}"; '
                f'feed what follows it only from "{node.name}" and from files read for that purpose'
            )
            problems.append(Problem(node.declaration.place, message))
    sections = {min(members): [name for name in nodes if name in members] for members in group.values()}
    return list(sections.values())


def _ancestors(nodes: dict[str, Node], node: Node) -> set[str]:
    found: set[str] = set()
    pending = [node]
    while pending:
        new = {edge.source for edge in pending.pop().edges} - found
        found |= new
        pending += (nodes[name] for name in new)
    return found
