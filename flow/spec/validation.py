"""Options checked against their declaration, with pydantic's findings put in a user's words."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from flow.errors import Problem, suggest
from flow.spec.spec import Declaration

Model = TypeVar("Model", bound=BaseModel)

_PLAINER = {
    "dict_type": 'expected a table, such as {name = "value"}',
    "list_type": "expected a list, in [brackets]",
    "string_type": 'expected text, in "quotes"',
}


def validate(
    model: type[Model],
    declaration: Declaration,
    subject: str,
    folder: Path,
    problems: list[Problem],
    reserved: Collection[str] = (),
) -> Model | None:
    """Add each mistake to `problems`, and return the options without the faulty ones if those can be spared.

    Checking can then go on downstream, so that one run reports everything.
    """
    values = {key: value for key, value in declaration.values.items() if key not in reserved}
    try:
        return model.model_validate(values, context={"folder": folder})
    except ValidationError as failure:
        errors = failure.errors()
    known = [*option_names(model), *reserved]
    misspelt = {suggest(str(error["loc"][0]), known) for error in errors if error["type"] == "extra_forbidden"}
    for error in _most_telling(errors):
        if error["type"] == "missing" and suggest(str(error["loc"][0]), known) in misspelt:
            continue
        message = _describe(error, _path(error, values), model, known)
        problems.append(Problem(declaration.place_of(*_path(error, values)), f"{subject}{message}"))
    faulty = {error["loc"][0] for error in errors if error["loc"]}
    try:
        return model.model_validate({key: values[key] for key in values.keys() - faulty}, context={"folder": folder})
    except ValidationError:
        return None


def option_names(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def _most_telling(errors: list[ErrorDetails]) -> list[ErrorDetails]:
    """A value that fits no branch of a union fails once for each. Keep the branches that it came closest to."""

    def is_mismatch(error: ErrorDetails) -> bool:
        return error["type"].endswith(("_type", "_parsing")) and len(error["loc"]) <= 2

    by_option: dict[object, list[ErrorDetails]] = {}
    for error in errors:
        by_option.setdefault(error["loc"][:1], []).append(error)
    return [error for group in by_option.values() for error in [e for e in group if not is_mismatch(e)] or group[:1]]


def _path(error: ErrorDetails, values: Any) -> list[str | int]:
    """The error's location without pydantic's names for the branches of unions."""
    path: list[str | int] = []
    for part in error["loc"]:
        is_step = part in values if isinstance(values, dict) else isinstance(values, list) and isinstance(part, int)
        if is_step:
            values = values[part]
            path.append(part)
    return [*path, error["loc"][-1]] if error["type"] == "missing" else path


def _describe(error: ErrorDetails, path: list[str | int], model: type[BaseModel], known: list[str]) -> str:
    option = ".".join(part for part in path if isinstance(part, str))
    cause = error["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    cause = _PLAINER.get(error["type"], cause)
    if error["type"] == "extra_forbidden":
        choices = known if len(path) == 1 else [name for inner in _models(model) for name in option_names(inner)]
        return f' has no option "{option}"{suggest(str(path[-1]), choices)}'
    if error["type"] == "missing":
        return f' needs the option "{option}"'
    if not path:
        return f": {cause}"
    if error["type"] == "literal_error":
        cause = cause.replace("'", '"')
        if (near := suggest(str(error["input"]), re.findall('"(.*?)"', cause))).endswith("?"):
            cause += near
    # Values inside tables are not echoed: they may be passwords.
    echo = isinstance(error["input"], str | int | float) and option == path[0] and "@" not in str(error["input"])
    echo &= not option.endswith("token")
    value = f" = {json.dumps(error['input'], ensure_ascii=False)[:200]}" if echo else ""
    return f": {option}{value}: {cause}"


def _models(model: type[BaseModel]) -> Iterator[type[BaseModel]]:
    """The tables that can be nested in these options."""
    pending: list[Any] = [field.annotation for field in model.model_fields.values()]
    while pending:
        annotation = pending.pop()
        pending += get_args(annotation)
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            yield annotation
