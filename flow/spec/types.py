"""The operator types that a spec can name."""

from flow.operator import Operator
from flow.registry import registered


def load_operator(type_name: str) -> type[Operator]:
    operator: type[Operator] = registered("operators")[type_name].load()
    return operator
