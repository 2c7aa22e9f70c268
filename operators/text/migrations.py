"""Steps from older forms of the state of the operators that compare texts. The rules here are frozen."""

import math

import flow


def store_banding(state: flow.State, threshold: float) -> None:
    """Version 1 worked its banding out afresh, by this rule, and its stored keys are of that banding."""

    def bands(rows: int) -> int:
        return 1 if threshold >= 1 else math.ceil(math.log(1e-4) / math.log1p(-max(threshold**rows, 1e-12)))

    rows = max((rows for rows in range(1, 17) if rows * bands(rows) <= 160), default=1)
    state.put("banding", [bands(rows), rows])
