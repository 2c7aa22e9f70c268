"""The shape of rows that are made from other rows, and can bring those rows' columns along."""

import polars as pl

import flow
from flow import Columns


def offering(own: Columns, source: flow.Shape) -> flow.Shape:
    """The operator's `own` columns, and on request those of the row that each came from."""
    others = {name: type for name, type in source.columns.items() if name not in own}
    references = {name: owner for name, owner in source.references.items() if own.get(name) != pl.String}
    return flow.Shape({**own, **others}, on_request=frozenset(others), references=references)
