"""Bring an operator's state up to the version that its code expects."""

from flow.errors import StateError
from flow.operator import Operator

_KEY = "~version"


def is_behind(operator: Operator) -> bool:
    return _stored_version(operator) < operator.state_version


def bring_up_to_date(operator: Operator) -> None:
    """Run the migrations that are owed, in the open transaction."""
    for version in range(_stored_version(operator), operator.state_version):
        operator.migrate(version)
    if operator.state_version > 1:
        operator.state.put(_KEY, operator.state_version)


def _stored_version(operator: Operator) -> int:
    stored: int = operator.state_version if operator.state.is_empty() else operator.state.get(_KEY, 1)
    if stored > operator.state_version:
        raise StateError(
            f"its state has version {stored}, from a newer release (this one reads version {operator.state_version}); "
            "upgrade again, or start over with --fresh"
        )
    return stored
