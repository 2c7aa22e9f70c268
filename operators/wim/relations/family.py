"""Families: relations that descend from one source, and so share its ids and inherit its attributes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import flow

NAMELESS = "?"
"""Begins the name of a family whose nodes no relation lists, such as those of a file of links."""


@dataclass(frozen=True)
class Notes:
    """What relations tell each other, beyond `Shape.references`."""

    families: Mapping[str, str] = field(default_factory=dict)
    """For a column of ids that refers to no other output, the name of its family."""
    parents: tuple[str, ...] = ()
    """Hidden columns of ids, through which a relation inherits the names that it cannot resolve otherwise."""
    together: bool = False


def notes_of(shape: flow.Shape) -> Notes:
    notes = shape.notes.get("wim")
    return notes if isinstance(notes, Notes) else Notes()


def with_notes(shape: flow.Shape, **changes: Any) -> flow.Shape:
    return replace(shape, notes={**shape.notes, "wim": replace(notes_of(shape), **changes)})


@dataclass(frozen=True)
class Family:
    """Two relations are compatible if their families have the same name."""

    name: str
    owners: tuple[str, ...] = ()
    """The outputs that hold these nodes' attributes, nearest first."""

    @classmethod
    def new(cls, plan: flow.Plan, role: str = "nodes") -> "Family":
        """A family that this operator invents. If its nodes have attributes, use `of` on an output that lists them."""
        return cls(f"{NAMELESS}{plan.name}:{role}")

    @classmethod
    def of(cls, plan: flow.Plan, output: str) -> "Family":
        """The family that begins with one of this operator's own outputs."""
        return cls(f"{plan.name}.{output}", (f"{plan.name}.{output}",))

    @property
    def label(self) -> str:
        name = self.name.removeprefix(NAMELESS).removesuffix(".main").partition("@")[0]
        return f'"{name}"'

    def admits(self, other: "Family") -> bool:
        """Whether the two may be one. Nothing is known of nameless nodes, so the user's word is taken for them."""
        return self.name == other.name or (self.name.startswith(NAMELESS) and other.name.startswith(NAMELESS))

    def shared_with(self, other: "Family") -> "Family":
        """For ids drawn from both: only their common ancestors have attributes for them all."""
        return Family(self.name, tuple(owner for owner in self.owners if owner in other.owners))

    def bind(self, shape: flow.Shape, column: str) -> flow.Shape:
        """The shape, with the ids in one column declared to be of this family."""
        references = {name: owner for name, owner in shape.references.items() if name != column}
        references |= {column: self.owners[0]} if self.owners else {}
        families = {**notes_of(shape).families, column: self.name}
        return with_notes(replace(shape, references=references), families=families)


def family_of(plan: flow.Plan, shape: flow.Shape, column: str) -> Family:
    owners = [shape.origin] if column == "id" else []
    root = shape
    while (owner := root.references.get(column)) and owner not in owners:
        owners.append(owner)
        root, column = plan.shape_of(owner), "id"
    default = root.origin if owners else NAMELESS + root.origin
    return Family(notes_of(root).families.get(column, default), tuple(owners))
