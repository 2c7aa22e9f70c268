"""The steps from each stored form of `extract` to the next."""

import flow


def to_version_2(state: flow.State) -> None:
    """Version 1 listed what had not matched by its option, "rows" or "fields.price". Now that is "" or "price"."""
    state.put("unmatched", [option.partition(".")[2] for option in state.get("unmatched", [])])
