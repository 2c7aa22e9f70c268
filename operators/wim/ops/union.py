"""What the union of two relations has: its family, and the attributes that both sides can supply."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

import flow
from operators.wim.relations.exact import converted
from operators.wim.relations.family import Family
from operators.wim.relations.matching import common_type
from operators.wim.relations.relation import Relation, link_shape, node_shape
from operators.wim.relations.values import comparable


@dataclass(frozen=True)
class Union:
    shape: flow.Shape
    left_keys: list[str]
    right_keys: list[str]
    sources: Mapping[str, Mapping[str, str]]
    """For each port, the column that has each attribute."""
    has_new_ids: bool

    def conform(self, rows: pl.DataFrame, port: str, wanted: Sequence[str]) -> pl.DataFrame:
        columns = self.sources[port]
        types = pl.Schema(self.shape.columns)
        return rows.select(converted(rows[columns[name]], types[name], name).alias(name) for name in wanted)


def plan_union(left: Relation, right: Relation, on: str, right_on: str | None) -> Union:
    if left.kind != right.kind:
        right, right_on = _of_kind(left, right, on, right_on or on)
    left_keys, right_keys = left.matched_with(right, on, right_on)
    left.identify()
    right.identify()
    shape, lenders = _bare_shape(left, right)
    sources: dict[str, dict[str, str]] = {side.port: {name: name for name in left.ids} for side in (left, right)}
    for name in _in_both(left, right, lenders):
        types = [side.type_of(name) for side in (left, right)]
        if comparable(*types):
            for side in (left, right):
                sources[side.port][name] = column = side.resolve(name, None)
                if column != name:  # the rest are carried
                    side.plan.need(column, port=side.port)
            shape = replace(shape, columns={**shape.columns, name: common_type(*types) or pl.Null()})
    on_request = (left.shape.on_request & right.shape.on_request) & shape.columns.keys()
    shape = replace(shape, on_request=frozenset(on_request))
    has_new_ids = left.kind == "node" and left.family().name != right.family().name
    return Union(shape, left_keys, right_keys, sources, has_new_ids)


def _bare_shape(left: Relation, right: Relation) -> tuple[flow.Shape, set[str]]:
    """The union's ids, and the outputs from which it goes on inheriting."""
    if left.kind == "node":
        if left.family().name != right.family().name:
            return flow.Shape({"id": pl.Int64}), set()
        family = left.family().shared_with(right.family())
        return node_shape(family, {}), set(family.owners)
    start, end = (_common(left, right, side) for side in ("start", "end"))
    padded = bool(left.shape.padding or right.shape.padding)
    return link_shape(start, end, {}, padded=padded), {*start.owners, *end.owners}


def _common(left: Relation, right: Relation, side: Literal["start", "end"]) -> Family:
    ours, theirs = left.family(side), right.family(side)
    if not ours.admits(theirs):
        left.plan.refuse(
            f'a union of links needs the same nodes on both sides, but the {side}s of "{left.label}" are '
            f'{ours.label} and those of "{right.label}" are {theirs.label}',
            "input",
        )
    return ours.shared_with(theirs)


def _in_both(left: Relation, right: Relation, lenders: set[str]) -> list[str]:
    """The attributes that both have, less those that both take from an ancestor of the union."""

    def is_inherited(side: Relation, name: str) -> bool:
        found = side.find(name)
        return bool(found and found.route and found.route[-1].owner.origin in lenders)

    names = dict.fromkeys([*left.names(), *right.names()])
    shared = [name for name in names if name not in left.ids and left.find(name) and right.find(name)]
    return [name for name in shared if not (is_inherited(left, name) and is_inherited(right, name))]


def _of_kind(left: Relation, right: Relation, on: str, key: str) -> tuple[Relation, str]:
    """The nodes that the right's key names, as a relation of the left's kind, and its key in that form."""
    plan = left.plan
    links, side, option = (left, on, "on") if left.kind == "link" else (right, key, "right_on")
    if side not in ("start", "end"):
        plan.refuse(f'in a union with nodes, the key of "{links.label}" must be start or end', option)
    named = right.attribute(key, "right_on", holding="integer")
    distinct = plan.insert(
        "aggregate", {"function": "count", "by": key, "into": "times"}, {"input": right.shape.origin}
    )
    ends = left.family("end") if left.kind == "link" else None
    options = {"column": named.column, "family": named.family or Family.new(plan), "ends": ends}
    del plan.demands[right.port]  # what was asked of the other kind
    plan.rewire(right.port, plan.insert(Named, options, {"input": distinct.origin}))
    converted = Relation(plan, right.port)
    converted.label = right.label
    return converted, converted.ids[0]


class Named(flow.Operator):
    """Turns a column of ids into nodes, or into starts without links. It is inserted before a union of two kinds."""

    type_name = "named"

    class Options(flow.Options):
        column: str
        """The column of ids."""
        family: Family
        """Their family."""
        ends: Family | None
        """The family of the ends, if starts are wanted."""

    options: Options

    def plan(self, plan: flow.Plan) -> None:
        plan.need(self.options.column)
        family, ends = self.options.family, self.options.ends
        plan.output("main", link_shape(family, ends, {}, padded=True) if ends else node_shape(family, {}))

    def take(self, port: str, batch: pl.DataFrame) -> None:
        ids = pl.col(self.options.column).cast(pl.Int64)
        self.emit(batch.select(start=ids, end=pl.lit(None, pl.Int64)) if self.options.ends else batch.select(id=ids))
