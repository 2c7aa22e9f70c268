import random

import polars as pl

LINKS = {"start": pl.Int64, "end": pl.Int64}


def links(*pairs):
    return pl.DataFrame(pairs, LINKS, orient="row")


def random_pairs(seed, nodes=12, count=20, spacing=1):
    """With repeats and self-links. Wide spacing makes the ids sparse."""
    rng = random.Random(seed)
    return [(rng.randrange(-2, nodes) * spacing, rng.randrange(-2, nodes) * spacing) for _ in range(count)]


def listing_every_node(links_file, nodes_file):
    graph, nodes = pl.read_csv(links_file), pl.read_csv(nodes_file, columns=["id"])
    return pl.concat([graph, nodes.select(start="id").join(graph, "start", "anti")], how="diagonal")
