"""The keys met so far, so that the first tuple with each can go on at once."""

from collections.abc import Sequence

import polars as pl

import flow
from operators.wim.spill import limits


class Seen:
    """The keys are on disk. Memory holds 128 bits for each, which Polars may hash differently in another version."""

    def __init__(self, state: flow.State, keys: Sequence[str]) -> None:
        self._keys = list(keys)
        self._spool = state.spool("seen")
        self._prints = pl.concat([_NONE, *map(self._fingerprints, self._spool)])

    @property
    def is_full(self) -> bool:
        """Every batch is compared with all the keys, so beyond this it is cheaper to wait for the round's end."""
        return len(self._spool) >= limits.SEEN_KEYS

    def clear(self) -> None:
        self._spool.clear()
        self._prints = _NONE

    def admit(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows that are the first with their key, which is remembered."""
        new = self.without(rows.unique(self._keys, keep="first", maintain_order=True))
        self._spool.append(new.select(self._keys))
        self._prints = pl.concat([self._prints, self._fingerprints(new)], rechunk=True)
        return new

    def without(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows whose key has not been admitted."""
        prints = self._fingerprints(rows)
        suspects = prints.with_row_index().filter(pl.col("low").is_in(self._prints["low"].implode()))
        known = suspects.join(self._prints, on=_NONE.columns, how="semi")["index"]
        return rows.filter(pl.repeat(True, rows.height, eager=True).scatter(known, False))

    def _fingerprints(self, rows: pl.DataFrame) -> pl.DataFrame:
        keys = rows.select(self._keys)
        return pl.DataFrame({"low": keys.hash_rows(1), "high": keys.hash_rows(2)})


_NONE = pl.DataFrame(schema={"low": pl.UInt64, "high": pl.UInt64})
