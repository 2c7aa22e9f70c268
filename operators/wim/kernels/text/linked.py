"""Scores for pairs of texts that are given by their ids."""

import numpy as np
import polars as pl

from operators.arrays import Ints, Mask, find
from operators.wim.kernels.text.bags import Texts
from operators.wim.kernels.text.measure import Measure
from operators.wim.kernels.text.scoring import Scoring


class LinkScorer:
    def __init__(self, measure: Measure, starts: Texts, ends: Texts) -> None:
        self._scoring = Scoring(measure, ends)
        self._queries = self._scoring.weigh_queries(starts.bags)
        self._starts, self._ends = _Rows(starts.ids), _Rows(ends.ids)

    def score(self, starts: pl.Series, ends: pl.Series) -> pl.Series:
        """A node that is not listed has no text, and so scores 0. A null end gives a null."""
        (start_rows, has_start), (end_rows, has_end) = self._starts.of(starts), self._ends.of(ends)
        known, scores = has_start & has_end, np.zeros(len(starts))
        scores[known] = self._scoring.score(self._queries, start_rows[known], end_rows[known])
        return pl.Series(scores).set(ends.is_null(), None)


class _Rows:
    def __init__(self, ids: Ints) -> None:
        self._ids, self._rows = np.unique(ids, return_index=True)

    def of(self, ids: pl.Series) -> tuple[Ints, Mask]:
        places, known = find(self._ids, ids.cast(pl.Int64).fill_null(0).to_numpy())
        return self._rows[places] if len(self._rows) else places, known & ids.is_not_null().to_numpy()
