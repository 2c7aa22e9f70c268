from collections import Counter

import polars as pl

from tests.conformance import check_conformance


def test_counts_come_largest_first():
    letters = list("mississippi river")
    outcome = check_conformance("count", {"by": "letter"}, pl.DataFrame({"letter": letters, "other": 1}))
    assert outcome["main"].rows() == sorted(Counter(letters).items(), key=lambda item: (-item[1], item[0]))
