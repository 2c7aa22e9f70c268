"""Each query's matches, best first."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from operators.arrays import Ints
from operators.wim.kernels.text.bags import Texts
from operators.wim.kernels.text.matcher import Matcher, Matches


def ranked(matcher: Matcher, queries: Texts, rows: Ints, top: int | None) -> Iterator[tuple[int, pl.DataFrame]]:
    """How many more queries are done, and their `start`, `end` and `score`. One without a match has a null end."""
    ids = matcher.scoring.documents.ids
    for originals in matcher.matches(queries, rows):
        for found in matcher.with_copies(_contenders(originals, top) if top else originals, top):
            links = pl.DataFrame({"query": found.query, "document": found.document, "score": found.score})
            links = links.with_columns(end=ids[found.document])
            unmatched = pl.DataFrame({"query": found.rows[np.diff(found.bounds) == 0]})
            links = pl.concat([links, unmatched], how="diagonal")
            links = links.sort("query", "score", "document", descending=[False, True, False])
            if top:
                links = links.filter(pl.col("query").ne_missing(pl.col("query").shift(top)))
            yield len(found.rows), links.select(start=queries.ids[links["query"].to_numpy()], end="end", score="score")


def _contenders(found: Matches, top: int) -> Matches:
    """Cuts long lists down to their best scores and ties, which is far cheaper than sorting them."""
    kept, bounds = np.ones(len(found.score), bool), found.bounds
    for row in np.flatnonzero(np.diff(bounds) > 2 * top + 50):
        scores = found.score[bounds[row] : bounds[row + 1]]
        kept[bounds[row] : bounds[row + 1]] = scores >= np.partition(scores, -top)[-top]
    return found.only(kept)
