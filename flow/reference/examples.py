"""An example of each operator. Outputs are declared while planning, so planning the example is what shows them.

A package registers under "flow.examples" a folder with an `examples.toml`, whose operators are named after their types.
"""

import re
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path

from flow.errors import SpecError
from flow.plan import Plan
from flow.registry import registered
from flow.spec.compile import compile_spec
from flow.spec.load import load_spec
from flow.spec.spec import Spec


@dataclass(frozen=True)
class Example:
    toml: str
    plan: Plan | None
    """None if it needs something that only a run can make, such as a stored relation."""


def example_of(type_name: str) -> Example | None:
    for point in registered("examples").values():
        path = Path(str(files(point.module) / "examples.toml"))
        table = re.search(rf"^\[operators\.{re.escape(type_name)}]\n(.+\n?)+", path.read_text("utf-8"), re.MULTILINE)
        if table:
            return Example(table[0].strip(), _plan(type_name, load_spec(path)))
    return None


def _plan(name: str, spec: Spec) -> Plan | None:
    try:
        return compile_spec(_leading_to(name, spec)).nodes[name].plan
    except SpecError:
        return None


def _leading_to(last: str, spec: Spec) -> Spec:
    """Only this operator and those upstream, so that no other is imported."""
    names, pending = set(), [last]
    while pending:
        names.add(name := pending.pop())
        given = spec.operators[name].values.get("input", {})
        for sources in given.values() if isinstance(given, dict) else [given]:
            pending += (source.partition(".")[0] for source in ([sources] if isinstance(sources, str) else sources))
    return replace(spec, operators={name: table for name, table in spec.operators.items() if name in names})
