"""Frequent itemsets by mlxtend's FP-growth or pyfim's. Arguments: MINER TRANSACTIONS PERCENT."""

import math
import pickle
import sys
from pathlib import Path


def by_mlxtend(transactions, least):
    import pandas as pd
    from mlxtend.frequent_patterns import fpgrowth
    from mlxtend.preprocessing import TransactionEncoder

    encoder = TransactionEncoder()
    table = pd.DataFrame(encoder.fit_transform(transactions), columns=encoder.columns_)
    found = fpgrowth(table, min_support=(least - 0.5) / len(transactions), use_colnames=True)
    return list(zip(found["itemsets"], (found["support"] * len(transactions)).round().astype(int), strict=True))


def by_pyfim(transactions, least):
    import fim

    return fim.fpgrowth(transactions, supp=-least, report="a")


miner, path, percent = sys.argv[1:]
transactions = [line.split() for line in Path(path).read_text().splitlines()]
least = math.ceil(len(transactions) * float(percent) / 100)
itemsets = {"mlxtend": by_mlxtend, "pyfim": by_pyfim}[miner](transactions, least)
Path("answer.pickle").write_bytes(pickle.dumps(itemsets))
