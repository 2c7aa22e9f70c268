"""A program compiled to a spec. Its mistakes are recorded, not raised, so that `flow stop` needs no bindings."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from flow import suggest
from flow.languages import Bindings, Declaration, Place, Problem, Spec
from operators.wim.language.call import Call
from operators.wim.language.names import Names
from operators.wim.language.parser import MAX_MISTAKES, Parser, Statement
from operators.wim.language.plugins import read_plugin, type_named
from operators.wim.language.presented import Presented
from operators.wim.language.signatures import SIGNATURES
from operators.wim.language.tokens import Mistake, Token, tokenize

log = logging.getLogger("flow")


def load(text: str, path: Path, bindings: Bindings) -> Spec:
    spec = Spec(path.stem, path.absolute().parent, Declaration("flow", {}, Place(str(path))))
    statements = list(Parser(tokenize(text, str(path)), spec.problems).statements())
    if not statements:
        spec.problems.append(Problem(Place(str(path)), "the program has no statements"))
    _ProgramCompiler(spec, bindings, statements).compile()
    return spec


class _ProgramCompiler:
    def __init__(self, spec: Spec, bindings: Bindings, statements: list[Statement]) -> None:
        self._spec = spec
        self._bindings = bindings
        self._statements = statements
        assigned = {statement.variable.text for statement in statements if statement.variable}
        self._names = Names(spec, bindings, assigned)
        self._numbers: Counter[str] = Counter()
        self._without_ends: dict[str, Call] = {}
        """Link relations that are being stored in two statements."""

    def compile(self) -> None:
        for statement in self._statements:
            with self._reporting():
                self._statement(statement)
            # A faulty statement still defines its names, or every later use would be reported too.
            for token in statement.arguments:
                if token.kind == "newrel":
                    self._names.versions.setdefault(token.name, "")
            if statement.variable:
                self._names.results.setdefault(statement.variable.text, statement.variable.place)
        for relation, call in self._without_ends.items():
            message = f'"{relation}" never gets its ends; name both sides, as in {call.usage}'
            self._spec.problems.append(Problem(call.statement.operator.place, message))
        for name, path in self._bindings.outputs:
            with self._reporting():
                self._output(name, path)
        self._check_bindings()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except Mistake as mistake:
            if len(self._spec.problems) < MAX_MISTAKES:
                self._spec.problems.append(Problem(mistake.place, str(mistake)))

    def _statement(self, statement: Statement) -> None:
        if not statement.closing:
            return
        call, type, variable = Call(statement), type_named(statement.operator), statement.variable
        if type in SIGNATURES:
            SIGNATURES[type](call)
        else:
            read_plugin(call, type)
        call.finish()
        if type == "materialize":
            if variable:
                raise Mistake(variable.place, "Materialize returns nothing; later statements use the relation's name")
            self._materialize(call)
            return
        if not variable and type in SIGNATURES:
            raise Mistake(statement.operator.place, f"the result needs a name, as in result = {statement.operator}(…);")
        inputs = self._inputs(call)
        if variable:
            self._names.assign(variable)
        self._declare(variable.text if variable else self._generated(f"{type}-"), type, call, inputs)

    def _inputs(self, call: Call) -> dict[str, str]:
        sources = dict.fromkeys(call.inputs, "")
        for port, token in call.inputs.items():
            with self._reporting():
                sources[port] = self._source(token)
        return sources

    def _source(self, token: Token) -> str:
        if token.name in self._without_ends and token.name not in self._names.results:
            raise Mistake(token.place, f'"{token.name}" has no ends yet')
        return (self._names.stored if token.kind == "rel" else self._names.source)(token.name, token.place)

    def _materialize(self, call: Call) -> None:
        relation, store, place = call.options["relation"], call.options["store"], call.places["relation"]
        if store != "attribute" and relation in self._names.versions:
            raise Mistake(place, f'this program has already stored "{relation}"; choose another name')
        if store == "link" and "end" not in call.options:
            self._without_ends[relation], self._names.versions[relation] = call, ""
            return
        if begun := self._without_ends.pop(relation, None):
            call = _completed(begun, call)
        inputs = self._inputs(call)
        if call.options["store"] == "attribute":
            inputs["target"] = self._names.stored(relation, place)
            call.places["input.target"] = place
        name = self._names.versions[relation] = self._generated(f"{relation.replace('.', '-')}-v")
        self._declare(name, "materialize", call, inputs)

    def _declare(self, name: str, type: str, call: Call, inputs: dict[str, str]) -> None:
        """Unless it reads from a statement whose mistake has been reported."""
        if all(map(self._exists, inputs.values())):
            values = {"type": type, **({"input": inputs} if inputs else {}), **call.options}
            self._spec.operators[name] = Declaration(name, values, call.statement.operator.place, call.places)

    def _output(self, relation: str, path: Path) -> None:
        place = Place(f"--output {relation}")
        if self._exists(source := self._names.source(relation, place)):
            name = f"{relation.replace('.', '-')}-output"
            name = self._generated(name + "-") if name in self._spec.operators else name
            columns = Declaration(f"{name}-columns", {"type": Presented, "input": source}, place)
            target = Path("-") if path.name == "-" else path
            write = replace(columns, name=name, values={"type": "write", "input": columns.name, "path": target})
            self._spec.operators |= {columns.name: columns, name: write}

    def _check_bindings(self) -> None:
        files = self._bindings.inputs
        for links, _ in self._bindings.nodes:
            if links not in files:
                message = f'"{links}" is not an --input{suggest(links, files)}'
                self._spec.problems.append(Problem(Place(f"--nodes {links}"), message))
        if not self._spec.problems:
            for name in sorted(files.keys() - self._spec.operators.keys()):
                log.warning('the program does not use --input "%s"', name)

    def _exists(self, source: str) -> bool:
        return source.partition(".")[0] in self._spec.operators

    def _generated(self, stem: str) -> str:
        self._numbers[stem] += 1
        return f"{stem}{self._numbers[stem]}"


def _completed(begun: Call, call: Call) -> Call:
    """The older way to store links, starts first and then ends, as one statement."""
    if call.options.get("into", call.options.get("attribute")) != "end":
        raise Mistake(call.places["relation"], "this relation's ends must come first, as newat.end")
    if call.inputs["input"].name != (source := begun.inputs["input"].name):
        raise Mistake(call.places["input.input"], f'the ends must come from "{source}", as the starts did')
    begun.options["end"], begun.places["end"] = call.options["attribute"], call.places["attribute"]
    return begun
