from dataclasses import replace
from typing import Literal

import polars as pl

import flow
from operators.wim.ops.union import plan_union
from operators.wim.relations.family import notes_of, with_notes
from operators.wim.relations.matching import Matching
from operators.wim.relations.relation import Relation


class Set(Matching):
    """The intersection, difference or union of two relations, by one key of each. The result has the left's kind.

    An intersection also has those attributes of its first match that the left lacks. A union is all of the left and
    then the tuples of the right whose key the left lacks, with the attributes that both have; if they are nodes of two
    families, it numbers them anew.
    """

    class Options(flow.Options):
        operation: Literal["intersection", "difference", "union"]
        """Whether to keep the left's tuples that have a match, or those that have none, or to add the right's."""
        on: str | None = None
        """The key on the left. By default "id" for nodes, and for links "link", which is the start and end together."""
        right_on: str | None = None
        """The key on the right. By default it has the same name. To match links with nodes, name "start" or "end"."""

    options: Options

    def sides(self) -> tuple[str, str]:
        return ("right", "left") if self.options.operation == "union" else ("left", "right")

    def plan(self, plan: flow.Plan) -> None:
        left, right = Relation(plan, "left"), Relation(plan, "right")
        on = self.options.on or ("id" if left.kind == "node" else "link")
        self._is_tuple = left.is_tuple
        self._union = None
        if self.options.operation == "union":
            self._union = plan_union(left, right, on, self.options.right_on)
            self.match_on(plan, self._union.right_keys, self._union.left_keys, {})
            plan.output("main", self._union.shape, carries=["left", "right"])
            return
        keys = left.matched_with(right, on, self.options.right_on)
        if self.options.operation == "difference":
            self.match_on(plan, *keys, {})
            plan.output("main", left.extended(), carries="left")
            return
        # The right's nodes lend their attributes by id, if ever asked. Labels have no id, so they are carried.
        ids = {name: f"~{self.name}.{name}" for name in reversed(right.ids)}
        self._labels = [name for name in right.labels if right.kind == "link" and name != "id" and not left.find(name)]
        self.match_on(plan, *keys, ids)
        carried = ["left", "right"] if self._labels else "left"
        plan.output("main", _inheriting(left, right, ids, self._labels), carries=carried)

    def restore(self) -> None:
        super().restore()
        if self.options.operation == "intersection":
            offered = self.fetched | {name: name for name in self._labels}
            self.fetched = {old: new for old, new in offered.items() if new in self.wanted()}

    def start_round(self) -> None:
        super().start_round()
        self.state.put("numbered", 0)

    def take(self, port: str, batch: pl.DataFrame) -> None:
        super().take(port, batch)
        if self._union and port == "left":
            self.deliver(self._union.conform(batch, "left", self.wanted()))

    def combine(self, rows: pl.DataFrame, found: pl.Series, values: pl.DataFrame) -> pl.DataFrame:
        if self._union:
            return self._union.conform(rows.filter(~found), "right", self.wanted())
        is_kept = found if self.options.operation == "intersection" else ~found
        return rows.with_columns(values.get_columns()).filter(is_kept, self._is_tuple)

    def deliver(self, batch: pl.DataFrame) -> None:
        before = self.state.get("numbered")
        self.state.put("numbered", before + batch.height)
        self.emit(self._numbered(batch, before))

    def answer(self) -> None:
        before = self.state.get("numbered")
        for batch in self.match_waiting():
            self.emit(self._numbered(batch, before))
            before += batch.height

    def _numbered(self, batch: pl.DataFrame, before: int) -> pl.DataFrame:
        if self._union and self._union.has_new_ids:
            return batch.with_columns(id=pl.int_range(before + 1, before + batch.height + 1, eager=True))
        return batch


def _inheriting(left: Relation, right: Relation, ids: dict[str, str], labels: list[str]) -> flow.Shape:
    lent = {hidden: right.shape.columns[name] for name, hidden in ids.items()}
    lent |= {name: right.shape.columns[name] for name in labels}
    shape = left.extended(lent)
    for name, hidden in ids.items():
        shape = (right.attribute(name, None).family or right.family()).bind(shape, hidden)
    shape = replace(shape, on_request=shape.on_request | lent.keys())
    return with_notes(shape, parents=(*notes_of(shape).parents, *ids.values()))
