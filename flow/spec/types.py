"""The operator types that a spec can name."""

from pathlib import Path

from flow.operator import Operator
from flow.registry import registered
from flow.user_code import load_from_file, split_reference


def load_operator(type_name: str) -> type[Operator]:
    operator: type[Operator] = registered("operators")[type_name].load()
    return operator


def load_operator_file(reference: str, folder: Path) -> type[Operator]:
    """The class that "chunk.py:Chunk" names. Raises ValueError."""
    path, name = split_reference(reference, folder, example="chunk.py:Chunk")
    found = load_from_file(path, name, "class")
    if not (isinstance(found, type) and issubclass(found, Operator)):
        raise ValueError(f'{name} is no subclass of flow.Operator; to call a function, use type = "python"')
    return found
