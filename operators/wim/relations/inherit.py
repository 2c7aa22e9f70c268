"""Where a relation's inherited attributes are, and the lookups that fetch them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import flow
from operators.wim.relations.family import family_of, notes_of
from operators.wim.relations.lookup import Lookup


@dataclass(frozen=True)
class Hop:
    """From a column of ids to an output that has attributes for them."""

    via: str
    owner: flow.Shape


Route = tuple[Hop, ...]


def routes(plan: flow.Plan, shape: flow.Shape, via: str | None = None) -> Iterator[Route]:
    """The way to each relation that lends attributes, in order of precedence; with `via`, only through that column."""
    own = ("end", "start") if {"start", "end"} <= shape.columns.keys() else ("id",)
    for column in [via] if via else [*own, *notes_of(shape).parents]:
        yield from _routes(plan, shape, column, {*notes_of(shape).parents})


def _routes(plan: flow.Plan, shape: flow.Shape, via: str, followed: set[str]) -> Iterator[Route]:
    if via not in shape.columns:
        return
    origins = family_of(plan, shape, via).owners
    hops = [Hop(via, plan.shape_of(origin)) for origin in origins if (via, origin) != ("id", shape.origin)]
    yield from ((hop,) for hop in hops)
    for hop in hops:
        for parent in notes_of(hop.owner).parents:
            if parent not in followed:
                followed.add(parent)
                yield from ((hop, *rest) for rest in _routes(plan, hop.owner, parent, followed))


def fetch(plan: flow.Plan, shape: flow.Shape, route: Route, columns: Mapping[str, str]) -> flow.Shape:
    """Insert the lookups that give these rows some of a lender's columns, each under a new name."""
    hop, *rest = route
    owner = fetch(plan, hop.owner, tuple(rest), {name: name for name in columns}) if rest else hop.owner
    inputs = {"left": shape.origin, "right": owner.origin}
    return plan.insert(Lookup, {"via": hop.via, "columns": dict(columns)}, inputs)
