"""One spec through the crawler and both miners, and a check of all that it writes against a plain recount."""

import json
import math
from dataclasses import dataclass

import polars as pl

from operators.text.tokens import words


def whole_spec(seeds, examples, *, flow="", crawl="", dice=""):
    writes = [
        ("web", "pages.jsonl", 'columns = ["id", "url", "text"]'),
        ("web.links", "links.csv", ""),
        ("words", "words.parquet", ""),
        ("table", "table.tsv", ""),
    ]
    return f"""
[flow]
dashboard = false
{flow}
[operators.web]
type = "crawl"
seeds = {json.dumps(seeds)}
{crawl}
[operators.words]
type = "dice"
input = "web"
{dice}
[operators.table]
type = "dipre"
input = "web"
seeds = [{", ".join("{" + ", ".join(f'{k} = "{v}"' for k, v in example.items()) + "}" for example in examples)}]
""" + "".join(
        f'[operators.save_{number}]\ntype = "write"\ninput = "{source}"\npath = "{path}"\n{more}\n'
        for number, (source, path, more) in enumerate(writes)
    )


def pages_written(folder):
    path = folder / "pages.jsonl"
    return path.read_bytes().count(b"\n") if path.exists() else 0


@dataclass
class Results:
    """Sorted lists, so that a row that stands twice shows. Pages are named by URL, as ids differ between runs."""

    pages: list
    links: list
    tuples: list


def checked_results(folder):
    """Also checks that no page stands twice, and that every count and interest of DICE's is exact."""
    pages = pl.read_ndjson(folder / "pages.jsonl")
    assert pages["url"].is_unique().all()
    check_dice(pl.read_parquet(folder / "words.parquet"), pages["text"])
    url = dict(pages.select("id", "url").iter_rows())
    links = pl.read_csv(folder / "links.csv", schema_overrides={"anchor": pl.String}).fill_null("")
    return Results(
        sorted(pages.select("url", "text").rows()),
        sorted((url[start], url[end], anchor) for start, end, anchor in links.iter_rows()),
        sorted(pl.read_csv(folder / "table.tsv", separator="\t", infer_schema=False).rows()),
    )


def check_dice(sets, texts):
    assert sets.height
    holders = {word: set() for word in sets["words"].explode()}
    for start in range(0, len(texts), 1000):
        for number, page in enumerate(words(texts.slice(start, 1000)).list.unique().to_list(), start):
            for word in holders.keys() & page:
                holders[word].add(number)
    for members, count, pages, interest in sets.select("words", "count", "pages", "interest").iter_rows():
        assert (count, pages) == (len(set.intersection(*(holders[word] for word in members))), len(texts))
        expected = math.prod(len(holders[word]) / pages for word in members)
        assert math.isclose(interest, math.log2(count / pages / expected) / len(members), abs_tol=1e-9)
