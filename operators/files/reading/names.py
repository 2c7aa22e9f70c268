"""Column names. Specs name columns exactly, so each column is offered under the spellings that people use for it."""

import re
from collections.abc import Iterable, Sequence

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


def spellings(columns: Iterable[str], typed: Iterable[tuple[str, str]] = ()) -> dict[str, str]:
    """The column that each name stands for: its own, then as it was `typed`, then in lower case."""
    found = {column: column for column in columns}
    pairs = [*((cell, column) for cell, column in typed if cell and column in found), *found.items()]
    for spell in (str.strip, plain, str.lower):
        for name, column in pairs:
            found.setdefault(spell(name), column)
    return found
