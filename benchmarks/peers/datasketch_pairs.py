"""Near-duplicate pages by datasketch's MinHash and LSH, as its manual shows. Arguments: PAGES THRESHOLD."""

import re
import sys

import polars as pl
from datasketch import MinHash, MinHashLSH

pages = pl.read_parquet(sys.argv[1], columns=["id", "text"])
index, sketches = MinHashLSH(threshold=float(sys.argv[2]), num_perm=128), {}
for id, text in pages.iter_rows():
    if words := re.findall(r"[^\W_]+", text.lower()):
        sketch = sketches[id] = MinHash(num_perm=128)
        sketch.update_batch({" ".join(words[i : i + 5]).encode() for i in range(max(len(words) - 4, 1))})
        index.insert(id, sketch)
pairs = [(id, other) for id, sketch in sketches.items() for other in index.query(sketch) if other != id]
pl.DataFrame(pairs, ["start", "end"], orient="row").write_parquet("answer.parquet")
