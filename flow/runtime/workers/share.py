"""Runs in a worker, which must not have to import trio for it."""

from collections.abc import Callable, Sequence
from typing import Any


def call_on_each(function: Callable[[Any], Any], share: Sequence[Any]) -> list[Any]:
    return [function(item) for item in share]
