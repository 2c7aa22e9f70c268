"""The provisional rows that have gone out in this round, so that none goes out twice, even after a restart."""

import json
from collections.abc import Sequence

import polars as pl

import flow


class Announced:
    def __init__(self, state: flow.State) -> None:
        self._spool = state.spool("announced", pl.Schema({"output": pl.String, "key": pl.String}))

    def clear(self) -> None:
        self._spool.clear()

    def news(self, output: str, rows: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
        """The rows whose values in the columns `by` are new to this output. They count as announced from now on."""
        keys = pl.Series("key", list(map(json.dumps, rows.select(by).rows())), pl.String)
        known = self._spool.scan().filter(output=output).collect()["key"]
        is_new = ~keys.is_in(known.implode())
        self._spool.append(keys.filter(is_new).to_frame().select(output=pl.lit(output), key="key"))
        return rows.filter(is_new)
