"""Any other registered operator's signature: its inputs, then its options in the order of their declaration."""

from collections.abc import Iterator
from typing import Any, get_args, get_origin

from flow import explain, suggest
from flow.languages import load_operator, operator_types
from operators.wim.language.call import Call, value_of, word
from operators.wim.language.tokens import Mistake, Token

_VALUES = ("at", "newat", "rel", "newrel", "name", "compare", "number", "percent", "string")


def type_named(operator: Token) -> str:
    """The registered type, which a program writes in any case and may write without its underscores."""
    by_letters = {_letters(name): name for name in operator_types()}
    if found := by_letters.get(_letters(word(operator))):
        return found
    spelt = [name.title().replace("_", "") for name in operator_types()]
    raise Mistake(operator.place, f'there is no operator "{operator}"{suggest(operator.text, spelt)}')


def read_plugin(call: Call, type: str) -> None:
    try:
        operator = load_operator(type)
    except Exception as error:
        raise Mistake(call.statement.operator.place, f'"{type}" cannot be loaded: {explain(error)}') from None
    ports = [port.name for port in operator.ports if port.required]
    fields = {field.alias or name: field for name, field in operator.Options.model_fields.items()}
    call.usage = f"{call.statement.operator}({', '.join([*ports, *fields])})"
    call.relations(*ports)
    for option, field in fields.items():
        if call.next_is("newat") and "into" in fields:
            break
        if call.next_is("at") and list in _origins(field.annotation):
            call.set_attributes(option, call.attributes())
        elif call.next_is(*_VALUES):
            token = call.take("an argument", *_VALUES)
            call.set(option, value_of(token), token)
    if "into" in fields:
        call.new_attribute()


def _letters(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def _origins(annotation: Any) -> Iterator[object]:
    yield get_origin(annotation)
    for part in get_args(annotation):
        yield from _origins(part)
