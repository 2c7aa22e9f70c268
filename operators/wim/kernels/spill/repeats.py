"""Repeated keys, found by their hashes. Another version of Polars may hash differently, so none is ever stored."""

from collections.abc import Iterable, Sequence

import polars as pl

_NONE = pl.DataFrame(schema={"low": pl.UInt64, "high": pl.UInt64})


def may_repeat(batches: Iterable[pl.DataFrame]) -> pl.Series:
    """For each row, false if it is certain that no other row equals it."""
    import numpy as np

    hashes = pl.concat(keys.hash_rows() for keys in batches)
    ordered = np.sort(hashes.to_numpy())
    repeats = ordered[1:][ordered[1:] == ordered[:-1]]
    return hashes.is_in(pl.Series(repeats).set_sorted().unique().implode())


class Seen:
    """The keys met so far, as 128 bits each however long they are."""

    def __init__(self, keys: Sequence[str], earlier: Iterable[pl.DataFrame]) -> None:
        self._keys = keys
        self._prints = pl.concat([_NONE, *map(self._fingerprints, earlier)])

    def admit(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Of rows with distinct keys, those whose key is new. They are remembered."""
        prints = self._fingerprints(rows).with_row_index()
        new = prints.join(self._prints, on=_NONE.columns, how="anti", maintain_order="left")
        self._prints = pl.concat([self._prints, new.drop("index")], rechunk=True)
        return rows.gather(new["index"])

    def _fingerprints(self, rows: pl.DataFrame) -> pl.DataFrame:
        keys = rows.select(self._keys)
        return pl.DataFrame({"low": keys.hash_rows(1), "high": keys.hash_rows(2)})
