"""The captures in archives or in saved pages, from any bookmark."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import PurePath

import flow
from crawler.web.warc import MAX_RECORD, Capture, Continuation, DamagedRecord, read_captures, skip_to_record
from flow import explain
from operators.files.compression import DAMAGE, SUFFIXES, unpack
from operators.files.reading.paths import Inputs
from operators.files.reading.pieces import Bookmark, Flaw


@dataclass(frozen=True)
class ArchiveItem:
    found: Capture | Continuation | Flaw | None
    next: Bookmark
    bytes_done: int = 0


def archived(inputs: Inputs, start: Bookmark) -> Iterator[ArchiveItem]:
    """A bookmark's offset counts uncompressed bytes, and its line counts records.

    A capture that is split over records, which may lie in several files, is one item.
    """
    split: ArchiveItem | None = None
    for number in range(start.file, len(inputs.files)):
        for item in _in_archive(inputs.files[number][0], start if number == start.file else Bookmark(number)):
            if split and isinstance(begun := split.found, Capture):
                if item.found is None:
                    continue
                if isinstance(item.found, Continuation) and item.found.place == begun.continued_by:
                    item = replace(item, found=item.found.added_to(begun))
                else:
                    yield split
            split = item if isinstance(item.found, Capture) and item.found.continued_by else None
            if not split:
                yield item
    if split:
        yield split


def _in_archive(file: flow.SourceFile, start: Bookmark, salvage: bool = False) -> Iterator[ArchiveItem]:
    def flaw(error: Exception) -> Flaw:
        cause = error if isinstance(error, DamagedRecord | EOFError) else explain(error)
        return Flaw(file.name, f"the archive is damaged or cut off after {start.line - 1:,} whole records: {cause}")

    try:
        with unpack(file, salvage) as unpacked:
            stream, goes_on = unpacked.stream, True
            stream.seek(start.offset)
            while goes_on:
                try:
                    for capture in read_captures(stream):
                        start = Bookmark(start.file, stream.tell(), start.line + 1)
                        yield ArchiveItem(capture, start, unpacked.position())
                    return
                except DamagedRecord as error:
                    goes_on = skip_to_record(stream)
                    start = replace(start, offset=stream.tell())
                    yield ArchiveItem(flaw(error), start, unpacked.position())
    except DAMAGE as error:
        if salvage:
            yield ArchiveItem(flaw(error), Bookmark(start.file + 1))
        else:
            yield from _in_archive(file, start, salvage=True)


def saved(inputs: Inputs, start: Bookmark, encoding: str | None) -> Iterator[ArchiveItem]:
    html = f"text/html; charset={encoding}" if encoding else "text/html"
    for number, (file, format) in enumerate(inputs.files[start.file :], start.file + 1):
        url, headers = (
            _url(PurePath(inputs.relative(file))),
            (("Content-Type", "application/pdf" if format == "pdf" else html),),
        )
        try:
            with unpack(file) as unpacked:
                body = unpacked.stream.read(MAX_RECORD + 1)
        except DAMAGE as error:
            yield ArchiveItem(Flaw(url, explain(error)), Bookmark(number))
        else:
            capture = Capture(url, 200, datetime.fromtimestamp(file.modified, UTC), headers, body)
            yield ArchiveItem(capture, Bookmark(number))


def _url(path: PurePath) -> str:
    name = path.with_suffix("") if path.suffix.lower() in SUFFIXES else path
    return name.as_posix().encode(errors="replace").decode()
