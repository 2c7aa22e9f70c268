"""Typed options. One declaration drives validation, the JSON Schema and the reference."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, WithJsonSchema

from flow.units import parse_duration, parse_size

_BACKSLASHES = "put text that has backslashes in 'single quotes'"


class Options(BaseModel):
    """The base of every operator's options. The docstring under a field is its entry in the reference."""

    model_config = ConfigDict(extra="forbid", frozen=True, validate_default=True, defer_build=True)


class Tuning:
    """Marks an option that can change in mid-round without disturbing it: `Annotated[int, Tuning]`."""


def _beside_spec(path: Path, info: ValidationInfo) -> Path:
    if re.search(r"[\b\t\n\f\r]", str(path)):
        raise ValueError(f"the path has a control character; {_BACKSLASHES}")
    folder: Path = info.context["folder"] if info.context else Path.cwd()
    return folder / path.expanduser()


def _existing(path: Path) -> Path:
    if not path.exists():
        raise ValueError(f"{path} does not exist (paths are relative to the spec)")
    return path


def _compiles(pattern: str) -> str:
    if "\b" in pattern:
        raise ValueError(f"it has a backspace where \\b was probably meant; {_BACKSLASHES}")
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


def written(default: str) -> Any:
    """A default in the form that users write, which is validated like theirs."""
    return default


def listed(value: object) -> object:
    """A validator that lets one string stand for a list of one."""
    return [value] if isinstance(value, str) else value


Duration = Annotated[float, BeforeValidator(parse_duration), WithJsonSchema({"type": "string", "format": "timespan"})]
"""Seconds. Give a default as users write it: `delay: Duration = written("1s")`."""

Size = Annotated[int, BeforeValidator(parse_size), WithJsonSchema({"type": "string", "format": "size"})]
"""Bytes, with a default given like a duration's."""

SpecPath = Annotated[Path, AfterValidator(_beside_spec)]
"""A path relative to the spec's folder."""

ExistingPath = Annotated[SpecPath, AfterValidator(_existing)]

Regex = Annotated[str, AfterValidator(_compiles)]

Names = Annotated[list[str], BeforeValidator(listed, json_schema_input_type=str | list[str]), Field(min_length=1)]
"""One name or a list of them."""
