"""The captures in archives or in saved pages, from any cursor."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from crawler.web.warc import MAX_RECORD, Capture, Damaged, read_captures, skip_to_record
from flow import explain
from operators.files.compression import DAMAGE, SUFFIXES, unpack
from operators.files.reading.paths import Found
from operators.files.reading.source import Cursor, Flaw


@dataclass(frozen=True)
class Item:
    found: Capture | Flaw | None
    cursor: Cursor
    """Where the next item starts."""
    bytes_done: int = 0


def archived(found: Found, cursor: Cursor) -> Iterator[Item]:
    """The cursor's offset counts uncompressed bytes, and its line counts records."""
    for number in range(cursor.file, len(found.files)):
        yield from _in_archive(found.files[number], cursor if number == cursor.file else Cursor(number))


def _in_archive(file: Path, cursor: Cursor) -> Iterator[Item]:
    def flaw(error: Exception) -> Flaw:
        cause = error if isinstance(error, Damaged | EOFError) else explain(error)
        return Flaw(str(file), f"the archive is damaged or cut off after {cursor.line - 1:,} whole records: {cause}")

    try:
        with unpack(file) as unpacked:
            stream, goes_on = unpacked.stream, True
            stream.seek(cursor.offset)
            while goes_on:
                try:
                    for capture in read_captures(stream):
                        cursor = Cursor(cursor.file, stream.tell(), cursor.line + 1)
                        yield Item(capture, cursor, unpacked.position())
                    return
                except Damaged as error:
                    goes_on = skip_to_record(stream)
                    yield Item(flaw(error), replace(cursor, offset=stream.tell()), unpacked.position())
    except DAMAGE as error:
        yield Item(flaw(error), Cursor(cursor.file + 1))


def saved(found: Found, cursor: Cursor, encoding: str | None) -> Iterator[Item]:
    headers = (("Content-Type", f"text/html; charset={encoding}" if encoding else "text/html"),)
    for number in range(cursor.file, len(found.files)):
        file = found.files[number]
        url = _url(file.relative_to(found.root))
        try:
            with unpack(file) as unpacked:
                body = unpacked.stream.read(MAX_RECORD + 1)
            capture = Capture(url, 200, datetime.fromtimestamp(file.stat().st_mtime, UTC), headers, body)
        except DAMAGE as error:
            yield Item(Flaw(url, explain(error)), Cursor(number + 1))
        else:
            yield Item(capture, Cursor(number + 1))


def _url(path: Path) -> str:
    name = path.with_suffix("") if path.suffix.lower() in SUFFIXES else path
    return name.as_posix().encode(errors="replace").decode()
