"""A TOML file read into a spec that remembers each option's line."""

import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from flow.errors import Place, Problem, SpecError, suggest
from flow.spec.spec import Declaration, Spec

KeyPath = tuple[str, ...]


def parse_spec(text: str, path: Path) -> Spec:
    file = str(path)
    document = _parse(text, file)
    lines = _key_lines(text)
    problems: list[Problem] = []

    def declare(at: KeyPath, values: object) -> Declaration:
        place = Place(file, lines.get(at))
        if not isinstance(values, dict):
            problems.append(Problem(place, f'"{at[-1]}" must be a table, written [{".".join(at)}]'))
            values = {}
        places = {".".join(key[len(at) :]): Place(file, n) for key, n in lines.items() if key[: len(at)] == at}
        return Declaration(at[-1], dict(values), place, places)

    for key in document.keys() - {"flow", "operators"}:
        hint = suggest(key, ["flow", "operators"])
        if isinstance(document[key], dict) and "type" in document[key]:
            hint = f"; write [operators.{key}]"
        problems.append(Problem(Place(file, lines.get((key,))), f'a spec has no section "{key}"{hint}'))
    spec = Spec(path.stem, path.absolute().parent, declare(("flow",), document.get("flow", {})), problems=problems)
    for name, values in declare(("operators",), document.get("operators", {})).values.items():
        declaration = declare(("operators", name), values)
        if isinstance(values, dict):
            spec.operators[name] = declaration
    return spec


def override(spec: Spec, assignments: Sequence[str]) -> None:
    """Apply `--set web.max_pages=100`. A value that is not TOML is taken as a string."""
    tables = {"flow": spec.settings, **spec.operators}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        place = Place(f"--set {key}")
        name, *path = key.strip().removeprefix("operators.").split(".")
        if not equals or not path:
            spec.problems.append(Problem(place, "expected OPERATOR.OPTION=VALUE, such as web.max_pages=100"))
        elif name not in tables:
            spec.problems.append(Problem(place, f'there is no operator "{name}"{suggest(name, tables)}'))
        else:
            table = tables[name].values
            for part in path[:-1]:
                if not isinstance(table.get(part), dict):
                    table[part] = {}
                table = table[part]
            table[path[-1]] = text
            with suppress(tomllib.TOMLDecodeError):
                table[path[-1]] = tomllib.loads(f"value = {text}")["value"]
            tables[name].places[".".join(path)] = place


def expand_environment(spec: Spec) -> None:
    """Replace `${NAME}` in every string. `$${` stands for `${` itself."""

    def expand(value: Any, declaration: Declaration, path: KeyPath) -> Any:
        def variable(match: re.Match[str]) -> str:
            if match[1]:
                return match[0][1:]
            if match[2] not in os.environ:
                message = f'the environment variable "{match[2]}" is not set'
                spec.problems.append(Problem(declaration.place_of(*path), message))
            return os.environ.get(match[2], match[0])

        if isinstance(value, dict):
            return {key: expand(item, declaration, (*path, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [expand(item, declaration, path) for item in value]
        return re.sub(r"(\$)?\$\{([A-Za-z_]\w*)\}", variable, value) if isinstance(value, str) else value

    for declaration in (spec.settings, *spec.operators.values()):
        declaration.values = expand(declaration.values, declaration, ())


def _parse(text: str, file: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise SpecError(Problem(Place(file), "lists or tables are nested hundreds deep")) from None
    except tomllib.TOMLDecodeError as error:
        cause, _, where = str(error).rpartition(" (at ")
        lines = text.split("\n")
        line, column = map(int, re.findall(r"\d+", where) or (len(text.rstrip().split("\n")), 1))
        if re.search("[“”‘’]", lines[line - 1]):
            cause += "; use straight quotes"
        elif "\\" in lines[line - 1]:
            cause += "; put text that has backslashes in 'single quotes'"
        elif cause == "Invalid value" or re.search(r"=\s*\d+[a-zA-Z]", lines[line - 1]):
            cause += '; text, durations and sizes go in "quotes", and true and false in lower case'
        raise SpecError(Problem(Place(file, line, column, lines[line - 1]), f"not valid TOML: {cause}")) from None


def _key_lines(text: str) -> dict[KeyPath, int]:
    """The line of every table and key. tomllib keeps no positions, so each statement is parsed on its own."""
    found: dict[KeyPath, int] = {}
    table: KeyPath = ()
    statement: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        statement.append(line)
        if len(statement) > 1 and (line.rstrip().endswith(",") or not re.search(r"\]|\}|'''|\"\"\"", line)):
            continue
        with suppress(tomllib.TOMLDecodeError):
            is_header = statement[0].lstrip().startswith("[")
            paths = list(_paths(tomllib.loads("\n".join(statement)), () if is_header else table))
            for path in paths:
                found.setdefault(path, number - len(statement) + 1)
            table, statement = paths[-1] if is_header else table, []
    return found


def _paths(values: dict[str, Any], above: KeyPath) -> Iterator[KeyPath]:
    for key, value in values.items():
        yield (*above, key)
        if isinstance(value, dict):
            yield from _paths(value, (*above, key))
