"""Word counts with Bytewax, as its own word-count example has them, on one worker."""

import re
import sys

import bytewax.operators as op
from bytewax.connectors.files import FileSource
from bytewax.dataflow import Dataflow
from bytewax.testing import TestingSink, run_main

WORD = re.compile(r"[^\W_\u3040-\u30ff\u3400-\u9fff]+")  # Chinese and Japanese, which flow cuts into pairs, are skipped

flow, counts = Dataflow("words"), []
lines = op.input("read", flow, FileSource(sys.argv[1]))
words = op.flat_map("words", lines, lambda line: WORD.findall(line.lower()))
op.output("collect", op.count_final("count", words, lambda word: word), TestingSink(counts))
run_main(flow)
with open("counts.csv", "w", encoding="utf-8") as file:
    file.write("word,count\n")
    file.writelines(f"{word},{count}\n" for word, count in sorted(counts, key=lambda pair: -pair[1]))
