"""Seeds as people give them: in the spec, or in a file from an editor or a spreadsheet."""

import csv
import re
from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path

import polars as pl

from crawler.web.urls import typed_url
from flow import FlowError

MAX_FILE_BYTES = 256 * 1024 * 1024

_LINES_ABOVE_DATA = 5
_FILE_NAME = re.compile(r"[^:]*\.(?:txt|csv|tsv|lst|list|urls|seeds|text|xlsx?|json)", re.IGNORECASE)
_HEADINGS = frozenset({"url", "urls", "seed", "seeds", "link", "links", "address", "site", "website", "domain", "host"})


def seed_file(seeds: list[str] | str, folder: Path) -> Path | None:
    """The file that the option names, if it is one string and no URL."""
    if not isinstance(seeds, str) or "://" in seeds:
        return None
    path = folder / Path(seeds).expanduser()
    if path.is_file():
        return path
    if _FILE_NAME.fullmatch(seeds) or not re.match(r"[\w-]+[.:]\w|localhost\b|\[", seeds):
        raise FlowError(f"{path} is not a file (paths are relative to the spec); for a URL, start with https://")
    return None


def read_seeds(seeds: list[str] | str, folder: Path) -> pl.DataFrame:
    """The URLs in their given order, in the column `url`. Raises FlowError, naming the line of one that is wrong."""
    if path := seed_file(seeds, folder):
        urls = [_url(text, f"{path}:{number}: ") for number, text in _cells(path)]
        if not urls:
            raise FlowError(f"{path} lists no URL; give one a line")
    else:
        urls = [_url(text, "") for text in ([seeds] if isinstance(seeds, str) else seeds)]
    return pl.DataFrame({"url": urls}, {"url": pl.String})


def _url(text: str, place: str) -> str:
    try:
        return typed_url(text)
    except ValueError as error:
        raise FlowError(f"{place}{error}") from None


def _cells(path: Path) -> Iterator[tuple[int, str]]:
    """Each URL with its line. A line is one URL, unless the file is a table."""
    lines = _lines(path)
    start, delimiter, column = _layout(lines, is_csv=path.suffix.lower() == ".csv")
    if delimiter is None:
        rows = ((number, [re.split(r"\s+#", line)[0]]) for number, line in enumerate(lines[start:], start + 1))
    else:
        reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
        rows = ((start + reader.line_num, cells) for cells in reader)
    try:
        for number, cells in rows:
            if any(cell.strip() for cell in cells):
                yield number, "".join(cells[column : column + 1])
    except csv.Error as error:
        raise FlowError(f"{path} is not valid CSV ({error}); is a quote left open?") from None


def _layout(lines: list[str], is_csv: bool) -> tuple[int, str | None, int]:
    """The index of the first line of URLs, the delimiter of a table, and their column. A title may top the header."""
    top = list(islice(((index, line) for index, line in enumerate(lines) if line), _LINES_ABOVE_DATA))
    for index, line in takewhile(lambda numbered: "://" not in numbered[1], top):
        delimiter = max(",\t;", key=line.count)
        header = [cell.strip(' "').lower() for cell in line.split(delimiter)]
        if columns := [column for column, cell in enumerate(header) if cell in _HEADINGS]:
            return (
                index + 1,
                delimiter if len(header) > 1 else None,
                header.index("url") if "url" in header else columns[0],
            )
    index, first = top[0] if top else (0, "")
    if declared := re.fullmatch(r"sep=(.)", first):
        return index + 1, declared[1], 0
    delimiter = max(",\t;" if is_csv else "\t", key=first.count)
    return index, delimiter if delimiter in first else None, 0


def _lines(path: Path) -> list[str]:
    """Comments are left as empty lines."""
    from flow import read_text

    if path.stat().st_size > MAX_FILE_BYTES:
        raise FlowError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB; give it to a `read`, as the crawl's input")
    text = read_text(path)
    if "\0" in text or text.lstrip().startswith(("{", "<?xml", "<!", '["', "[\n")):
        raise FlowError(f"{path} is not a list of URLs; save it as plain text or CSV, with one URL a line")
    lines = (line.strip(" \xa0\ufeff\u200b\x1a") for line in text.split("\n"))
    return [line if line.strip() and not line.lstrip().startswith(("#", "```")) else "" for line in lines]
