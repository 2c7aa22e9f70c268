"""The steps that bring the runtime's own state from one format to the next. Operators have steps of their own.

A step runs in the transaction that opens the state, so a kill undoes it whole. It spells out every name that it
touches, because it must keep working however the code around it changes.
"""

import json
import sqlite3
from collections.abc import Callable


def _from_1(connection: sqlite3.Connection) -> None:
    """Digests cannot be worked out again without the spec, so those of format 1 are kept, marked as such."""
    where = "WHERE owner = '~flow' AND key = 'spec'"
    for (value,) in connection.execute(f"SELECT value FROM items {where}").fetchall():
        fingerprints = {
            name: {"type": old["type"], "adapts": old["precious"], "options": old["digests"], "method": 1}
            for name, old in json.loads(value).items()
        }
        connection.execute(f"UPDATE items SET value = ? {where}", (json.dumps(fingerprints),))


STEPS: dict[int, Callable[[sqlite3.Connection], None]] = {1: _from_1}
"""By the format that each starts from."""

FORMAT = max(STEPS) + 1
