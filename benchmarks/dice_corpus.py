"""Generated pages for DICE."""

import numpy as np
import polars as pl

PLANTED = ["w497", "w498", "w499"]


def planted_triple(seed: int, pages: int = 5000) -> pl.DataFrame:
    """500 words, each on a tenth of the pages. Two of the planted three meet as often as chance has it: on 1% of them.

    But wherever two of them meet, the third is there too.
    """
    random = np.random.default_rng(seed)
    holds = random.random((pages, 500)) < 0.1
    holds[:, -3:] = False
    order, together = random.permutation(pages), pages // 100
    holds[order[:together], -3:] = True
    for word in range(3):
        holds[order[together * (1 + 9 * word) : together * (10 + 9 * word)], 497 + word] = True
    texts = [" ".join(f"w{word}" for word in np.flatnonzero(row)) for row in holds]
    return pl.DataFrame({"url": [f"page/{number}" for number in range(pages)], "text": texts})


def zipf_pages(pages: int, seed: int = 0) -> pl.DataFrame:
    """Pages of 300 words from a vocabulary without end, so that it grows with them. Each has one of many topics."""
    random = np.random.default_rng(seed)
    common = random.zipf(1.25, (pages, 290))
    topical = -(random.integers(0, pages // 20, (pages, 1)) * 15 + random.integers(0, 15, (pages, 10)))
    words = pl.Series(np.hstack([common, topical])).arr.to_list().cast(pl.List(pl.String)).list.join(" w")
    text = "w" + words.str.replace_all("-", "t", literal=True)
    return pl.DataFrame({"url": [f"page/{number}" for number in range(pages)], "text": text})
