"""From the cells of a header to the names of columns."""

import re
from collections.abc import Sequence

_PATTERN = re.compile(r"\*|\^.*\$")
"""Polars takes such a name for a pattern of names."""


def plain(name: str) -> str:
    """In lower case, with "_" for the spaces between words."""
    return "_".join(name.split()).lower()


def header_names(cells: Sequence[str]) -> list[str]:
    """A distinct name for each cell of a header. Capitals and spaces are only style, except in one like "queryId"."""
    names: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        stem = "_".join(cell.split()) if re.search("[a-z][A-Z]", cell) else plain(cell)
        stem += "_" * bool(_PATTERN.fullmatch(stem))
        name, copy = stem or unnamed(number), 1
        while name in names:
            copy += 1
            name = f"{stem or unnamed(number)}_{copy}"
        names[name] = None
    return list(names)


def unnamed(number: int) -> str:
    return f"column_{number}"
