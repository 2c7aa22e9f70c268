"""Seeds as people give them: in the spec, or in a file from an editor or a spreadsheet."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

from crawler.urls import typed_url
from flow.errors import FlowError

MAX_FILE_BYTES = 256 * 1024 * 1024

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


def read_seeds(seeds: list[str] | str, folder: Path) -> list[str]:
    """Distinct URLs in their given order. Raises FlowError, naming the line of one that is wrong."""
    if path := seed_file(seeds, folder):
        urls = [_url(text, f"{path}:{number}: ") for number, text in _cells(path)]
        if not urls:
            raise FlowError(f"{path} lists no URL; give one a line")
    else:
        urls = [_url(text, "") for text in ([seeds] if isinstance(seeds, str) else seeds)]
    return list(dict.fromkeys(urls))


def _url(text: str, place: str) -> str:
    try:
        return typed_url(text)
    except ValueError as error:
        raise FlowError(f"{place}{error}") from None


def _cells(path: Path) -> Iterator[tuple[int, str]]:
    """Each URL with its line: a line is one URL, unless the first is a table's header or the file is a CSV."""
    lines = list(_lines(path))
    first = lines[0][1] if lines else ""
    if declared := re.fullmatch(r"sep=(.)", first):
        del lines[0]
        first = lines[0][1] if lines else ""
    delimiter = declared[1] if declared else max(",\t;", key=first.count)
    header = [cell.strip().lower() for cell in _split(first, delimiter)]
    column = next((index for index, cell in enumerate(header) if cell in _HEADINGS), None)
    is_table = len(header) > 1 and (column is not None or delimiter == "\t" or path.suffix.lower() == ".csv")
    for number, line in lines if column is None else lines[1:]:
        cells = _split(line, delimiter) if is_table else [re.split(r"\s+#", line)[0]]
        if any(cell.strip() for cell in cells):
            yield number, cells[column or 0] if (column or 0) < len(cells) else ""


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    from flow.text import read_text

    if path.stat().st_size > MAX_FILE_BYTES:
        raise FlowError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MiB; give it to a `read`, as the crawl's input")
    text = read_text(path)
    if "\0" in text or text.lstrip().startswith(("{", "<?xml", "<!", '["', "[\n")):
        raise FlowError(f"{path} is not a list of URLs; save it as plain text or CSV, with one URL a line")
    for number, line in enumerate(text.split("\n"), 1):
        if (line := line.strip(" \xa0\ufeff\u200b\x1a")).strip() and not line.lstrip().startswith("#"):
            yield number, line


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True), [])
