"""Plug-ins of every kind, found through entry points. The built-in ones register like anyone's plug-in."""

import sys
from functools import cache
from importlib.metadata import EntryPoint, distributions

from flow.packages import claim_packages


@cache
def registered(group: str) -> dict[str, EntryPoint]:
    points = {point.name: point for point in reversed(_entry_points(tuple(sys.path))) if point.group == f"flow.{group}"}
    return dict(sorted(points.items()))


def operator_types() -> list[str]:
    return list(registered("operators"))


@cache
def _entry_points(path: tuple[str, ...]) -> list[EntryPoint]:
    """In the order of the import path. `entry_points()` would parse every library's list, once for each group."""
    claim_packages()
    ours = (
        found for found in distributions(path=list(path)) if "[flow." in (found.read_text("entry_points.txt") or "")
    )
    return [point for found in ours for point in found.entry_points]
