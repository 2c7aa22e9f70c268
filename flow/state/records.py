"""Dataclasses that are stored as JSON under keys of their own, so that a field can be renamed, added or dropped."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field, fields
from typing import Any, Self, TypeVar

T = TypeVar("T")


def stored_as(key: str, default: T) -> T:
    """A field of a `Record`. Once released, the key must never change. State that lacks it gives the default."""
    return field(default_factory=lambda: deepcopy(default), metadata={"key": key})


@dataclass
class Record:
    @classmethod
    def load(cls, stored: Mapping[str, Any] | None) -> Self:
        names = {item.metadata["key"]: item.name for item in fields(cls)}
        return cls(**{names[key]: deepcopy(value) for key, value in (stored or {}).items() if key in names})

    def dump(self) -> dict[str, Any]:
        return {item.metadata["key"]: deepcopy(getattr(self, item.name)) for item in fields(self)}
