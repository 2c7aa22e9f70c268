"""The steps from each stored form of `extract` to the next."""

import flow


def to_version_2(state: flow.State) -> None:
    """The rounds of version 1 left no record of what matched, so the first one after it is compared with none."""
    state.put(
        "unmatched",
        [option.removeprefix("fields.") if option != "rows" else "" for option in state.get("unmatched", [])],
    )
