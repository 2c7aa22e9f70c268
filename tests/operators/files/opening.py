"""Written files, opened with other tools than flow's."""

import csv
import gzip
import json
import sqlite3
from contextlib import closing

import polars as pl
from warcio.archiveiterator import ArchiveIterator

FORMATS = ["csv", "tsv", "jsonl", "csv.gz", "parquet", "sqlite", "warc.gz"]


def open_rows(path):
    """A dictionary for each row."""
    kind = path.name.split(".")[1]
    if kind == "parquet":
        return pl.read_parquet(path).to_dicts()
    if kind == "sqlite":
        with closing(sqlite3.connect(path)) as database:
            database.row_factory = sqlite3.Row
            return [dict(row) for row in database.execute(f'SELECT * FROM "{path.stem}"')]
    if kind == "warc":
        with path.open("rb") as file:
            return [_page(record) for record in ArchiveIterator(file, check_digests="raise") if record.http_headers]
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8", newline="") as file:
        if kind == "jsonl":
            return [json.loads(line) for line in file]
        return list(csv.DictReader(file, delimiter="\t" if kind == "tsv" else ",", strict=True))


def _page(record):
    headers = record.rec_headers
    text = record.content_stream().read().decode()
    return {"round": headers["Flow-Round"], "url": headers["WARC-Target-URI"], "text": text}
