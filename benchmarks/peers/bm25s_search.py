"""The ten best pages for each query, by bm25s. Arguments: PAGES QUERIES."""

import re
import sys

import bm25s
import polars as pl


def in_pairs(run):
    """Chinese and Japanese as flow splits them, so that both score the same words."""
    return f" {' '.join(run[0][i : i + 2] for i in range(max(len(run[0]) - 1, 1)))} "


pages, queries = (pl.read_parquet(path, columns=["id", "text"]) for path in sys.argv[1:3])
plain_words = {"token_pattern": r"[^\W_]+", "stopwords": None, "show_progress": False}
texts = [text if text.isascii() else re.sub("[々ぁ-ゟァ-ヺー-ヿ㐀-鿿]+", in_pairs, text) for text in pages["text"]]
index = bm25s.BM25(method="lucene", k1=1.2, b=0.75)
index.index(bm25s.tokenize(texts, **plain_words), show_progress=False)
rows, scores = index.retrieve(bm25s.tokenize(queries["text"].to_list(), **plain_words), k=10, show_progress=False)
links = {"start": queries["id"].to_numpy().repeat(10), "end": pages["id"].gather(rows.ravel())}
# Lucene's form of BM25 leaves out the constant factor k1 + 1.
pl.DataFrame({**links, "sim": scores.ravel() * 2.2}).filter(pl.col("sim") > 0).write_parquet("answer.parquet")
