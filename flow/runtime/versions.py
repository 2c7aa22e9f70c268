"""Bring an operator's state up to the version that its code expects."""

from flow.errors import StateError
from flow.operator import Operator
from flow.state.state import State


def bring_up_to_date(operator: Operator, runtime: State) -> None:
    """Run the migrations that are owed, in the open transaction. `runtime` is what the runtime keeps about it."""
    stored = operator.state_version if operator.state.is_empty() else runtime.get("version", 1)
    if stored > operator.state_version:
        raise StateError(
            f"its state has version {stored}, from a newer release (this one reads version {operator.state_version}); "
            "upgrade again, or start over with --fresh"
        )
    for version in range(stored, operator.state_version):
        operator.migrate(version)
    runtime.put("version", operator.state_version)
