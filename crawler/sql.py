"""Many rows to and from SQLite as one JSON text, which spares a hand-over of Python's lock for each row."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import flow

EACH = "(SELECT value FROM json_each(?))"
"""Follows IN, and takes its parameter from `many`."""


def many(values: Iterable[object]) -> str:
    return json.dumps(list(values))


def select(state: flow.State, columns: str, rest: str, parameters: Sequence[object] = ()) -> list[Any]:
    """The rows of "SELECT columns rest", as lists."""
    query = f"SELECT json_group_array(json(row)) FROM (SELECT json_array({columns}) AS row {rest})"
    rows: list[Any] = json.loads(state.sql(query, parameters)[0][0])
    return rows


def unpacked(count: int) -> str:
    """A query that gives back the rows of `count` columns that were passed through `many`."""
    columns = ", ".join(f"json_extract(value, '$[{index}]') AS c{index}" for index in range(count))
    return f"SELECT {columns} FROM json_each(?)"
