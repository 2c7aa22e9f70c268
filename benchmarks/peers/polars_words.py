"""Word counts as one streaming Polars query, with no checkpoints."""

import sys

import polars as pl

WORD = r"[\p{L}\p{M}\p{N}--\p{Han}\p{Hiragana}\p{Katakana}]+"  # flow cuts those three into pairs

lines = pl.scan_lines(sys.argv[1], name="text")
words = lines.select(word=pl.col("text").str.to_lowercase().str.extract_all(WORD))
counts = words.explode("word", empty_as_null=False).group_by("word").len("count")
counts.sort("count", descending=True).sink_csv("counts.csv")
