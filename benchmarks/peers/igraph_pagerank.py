"""PageRank by igraph, from a file with two node numbers on each line. Argument: LINKS."""

import sys
from array import array
from pathlib import Path

import igraph

Path("answer.bin").write_bytes(array("d", igraph.Graph.Read_Edgelist(sys.argv[1]).pagerank(damping=0.85)))
