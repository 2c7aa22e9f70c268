"""Each page's url, title and text by FastWARC and Resiliparse, with a process for each core."""

import sys
from multiprocessing import Pool
from pathlib import Path

import orjson
from fastwarc.warc import ArchiveIterator, WarcRecordType
from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.encoding import bytes_to_str, detect_encoding
from resiliparse.parse.html import HTMLTree


def convert(path):
    with open(path, "rb") as archive, open(f"{Path(path).name}.jsonl", "wb") as rows:
        for record in ArchiveIterator(archive, record_types=WarcRecordType.response):
            body = record.reader.read()
            encoding = record.http_charset or detect_encoding(body, from_html_meta=True)
            if record.http_content_type == "text/plain":
                title, text = None, bytes_to_str(body, encoding)
            else:
                tree = HTMLTree.parse_from_bytes(body, encoding)
                title, text = tree.title, extract_plain_text(tree)
            rows.write(orjson.dumps({"url": record.headers["WARC-Target-URI"], "title": title, "text": text}) + b"\n")


if __name__ == "__main__":
    with Pool() as pool:
        pool.map(convert, sys.argv[1:], chunksize=1)
