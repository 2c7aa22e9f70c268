"""Specs name columns exactly, so each column is offered under the spellings that people use for it."""

from collections.abc import Iterable

from flow.tables import plain


def spellings(columns: Iterable[str], typed: Iterable[tuple[str, str]] = ()) -> dict[str, str]:
    """The column that each name stands for: its own, then as it was `typed`, then in lower case."""
    found = {column: column for column in columns}
    pairs = [*((cell, column) for cell, column in typed if cell and column in found), *found.items()]
    for spell in (str.strip, plain, str.lower):
        for name, column in pairs:
            found.setdefault(spell(name), column)
    return found
