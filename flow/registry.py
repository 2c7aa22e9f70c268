"""Plug-ins of every kind, found through entry points. The built-in ones register like anyone's plug-in."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points

from flow.packages import claim_packages


@cache
def registered(group: str) -> dict[str, EntryPoint]:
    claim_packages()
    return {point.name: point for point in sorted(entry_points(group=f"flow.{group}"), key=lambda point: point.name)}


def operator_types() -> list[str]:
    return list(registered("operators"))
