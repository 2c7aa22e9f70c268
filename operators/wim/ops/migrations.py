"""Steps from older forms of the operators' state. The names here are frozen."""

import flow


def rename_backlog_cursor(state: flow.State) -> None:
    """Version 1 to 2 of Relink and CompGraph."""
    state.put("done", state.get("backlog:done", 0))
    state.delete("backlog:done")
