"""Keeps what goes wrong on one page to that page. This runs in the workers."""

from collections.abc import Callable
from typing import Any, TypeVar

from flow import explain

Result = TypeVar("Result")


class Failed(str):
    """The reason that a page has no result."""


def guarded(function: Callable[[Any], Result], page: object) -> Result | Failed:
    try:
        return function(page)
    except RecursionError:
        return Failed("it is nested too deeply")
    except Exception as error:  # the libraries that read pages raise all kinds on hostile ones
        return Failed(str(error) if isinstance(error, ValueError) else explain(error))
