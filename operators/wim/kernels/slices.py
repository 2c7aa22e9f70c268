"""Long work as a generator, which yields after each slice and returns its result."""

from collections.abc import Generator
from typing import TypeVar

T = TypeVar("T")


def finished(slices: Generator[bool, None, T]) -> T:
    while True:
        try:
            next(slices)
        except StopIteration as end:
            result: T = end.value
            return result
