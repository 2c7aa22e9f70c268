"""All the frequent itemsets of three FIMI data sets. pyfim, which is C, shows the limit."""

import pickle
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.measure import CACHE
from benchmarks.mining import flow_entrant, read_answer
from benchmarks.race import Entrant, Race, peer
from benchmarks.testweb import SHARED

Itemsets = dict[frozenset[str], int]


def races(scale: float) -> Iterator[Race]:
    for name, percent in (("chess", 60), ("mushroom", 10), ("retail", 0.1)):
        lines = (SHARED / "data/algebra/fimi" / f"{name}.dat").read_text().splitlines()
        path = CACHE / f"{name}.txt"
        path.write_text("".join(f"{lines[row % len(lines)]}\n" for row in range(round(len(lines) * scale))))
        flow = flow_entrant(
            _our_itemsets,
            baskets={"type": "read", "path": path},
            sets={"type": "associate", "input": "baskets", "min_support": f"{percent}%"},
            save={"type": "write", "input": "sets", "columns": ["rule", "end", "support"], "path": "answer.parquet"},
            names={"type": "write", "input": "sets.items", "path": "items.parquet"},
        )
        peers = [
            Entrant(miner, peer("itemset_miners.py", miner, path, percent), _their_itemsets)
            for miner in ("mlxtend", "pyfim")
        ]
        yield Race(f"Frequent itemsets: {name} at {percent}%", flow, peers, _agree)


def _our_itemsets(folder: Path) -> Itemsets:
    links = read_answer(folder).join(pl.read_parquet(folder / "items.parquet"), left_on="end", right_on="id")
    sets = links.group_by("rule").agg("item", pl.first("support"))
    return {frozenset(items): support for _, items, support in sets.iter_rows()}


def _their_itemsets(folder: Path) -> Itemsets:
    return {frozenset(items): support for items, support in pickle.loads((folder / "answer.pickle").read_bytes())}


def _agree(ours: Itemsets, theirs: Itemsets) -> bool:
    """pyfim leaves out the itemsets that every transaction holds."""
    most = max(ours.values())
    return theirs.items() <= ours.items() and all(ours[items] == most for items in ours.keys() - theirs.keys())
