"""The docstring under each option, as its description in a schema.

Pydantic can collect these as each class is defined, but reading the source then would slow the start of every run.
"""

import ast
import inspect
from contextlib import suppress
from itertools import pairwise
from textwrap import dedent

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import ModelSchema


class WithDocstrings(GenerateJsonSchema):
    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        result, model = super().model_schema(schema), schema["cls"]
        docstrings = _docstrings(model)
        described = list(result.get("properties", {}).values())
        for name, option in zip(model.model_fields, described, strict=False):
            if name in docstrings:
                option.setdefault("description", docstrings[name])
        return result


def _docstrings(model: type[BaseModel]) -> dict[str, str]:
    found = {}
    for base in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        with suppress(OSError, TypeError):  # a class that was typed into a console has no source
            [definition] = ast.parse(dedent(inspect.getsource(base))).body
            for pair in pairwise(getattr(definition, "body", ())):
                match pair:
                    case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                        found[name] = text
    return found
