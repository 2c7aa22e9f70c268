"""What each name in a program stands for: a result, a file, or a stored relation."""

from collections.abc import Collection
from pathlib import Path

from flow import suggest
from flow.languages import Bindings, Declaration, Place, Spec
from operators.wim.catalog.catalog import Catalog
from operators.wim.language.tokens import Mistake, Token


class Names:
    """Files and stored relations get their operators when they are first named. A generated name holds a "-"."""

    def __init__(self, spec: Spec, bindings: Bindings, assigned: Collection[str]) -> None:
        self.results: dict[str, Place] = {}
        """The variables assigned so far, whether or not their statements were sound."""
        self.versions: dict[str, str] = {}
        """For each relation that the program stores, the operator of its latest version."""
        self._spec = spec
        self._files = bindings.inputs
        self._nodes = dict(bindings.nodes)
        self._assigned = assigned
        self._stored = Catalog(spec.folder).names()

    def assign(self, variable: Token) -> None:
        if first := self.results.get(variable.text):
            raise Mistake(variable.place, f'"{variable}" is already assigned, on line {first.line}; choose a new name')
        self.results[variable.text] = variable.place
        if variable.text in self._files:
            raise Mistake(variable.place, f'"{variable}" is an --input, so it cannot be assigned; choose a new name')

    def source(self, name: str, place: Place) -> str:
        """The output that a bare name stands for. After a dot may come another output of the same operator."""
        head = name.partition(".")[0]
        if head in self.results:
            return name
        if head in self._files:
            self._read(head)
            return name
        if name in self.versions or name in self._stored:
            return self.stored(name, place)
        if head in self._assigned:
            raise Mistake(place, f'"{head}" is used before it is assigned')
        near = suggest(name, [*self.results, *self._files, *self.versions, *self._stored])
        advice = near if near.endswith("?") else f"; if it is a file, run with --input {head}=PATH"
        raise Mistake(place, f'"{name}" is not a result, an input or a stored relation{advice}')

    def stored(self, relation: str, place: Place) -> str:
        """The operator that gives a stored relation, as the statements so far have left it."""
        if relation in self.versions:
            return self.versions[relation]
        if relation not in self._stored:
            advice = suggest(relation, [*self.versions, *self._stored]) or f"; create it with newrel.{relation}"
            raise Mistake(place, f'there is no stored relation "{relation}"{advice}')
        name = f"{relation.replace('.', '-')}-stored"
        self._spec.operators.setdefault(name, Declaration(name, {"type": "stored", "relation": relation}, place))
        return name

    def _read(self, name: str) -> None:
        if name in self._spec.operators:
            return
        options: dict[str, object] = {"type": "read", "path": self._files[name], "number_rows": True}
        declaration = self._spec.operators[name] = Declaration(name, options, Place(f"--input {name}"))
        if nodes := self._nodes.get(name):
            place = declaration.places["nodes"] = Place(f"--nodes {name}")
            is_name = any(nodes in names for names in (self._files, self._assigned, self._stored, self.versions))
            is_file = not is_name and Path(nodes).exists()
            options["nodes"] = str(Path(nodes).absolute()) if is_file else self.source(nodes, place)
