"""The page store: compressed answers in segments, and a table that says where each lies.

A URL has up to two versions: the one in the last committed round, and a draft that has come since. A commit makes the
drafts stand, and a withheld round throws them away.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from itertools import accumulate, repeat
from operator import attrgetter

import flow
from crawler.fetching.lease import Document, Form
from crawler.sql import EACH, many, select, unpacked

SEGMENT_BYTES = 64_000_000

_MOVED_AT_ONCE = 500


@dataclass(slots=True)
class Version:
    id: int
    draft: int
    form: int
    segment: int
    offset: int
    summary_size: int
    size: int
    weight: int
    digest: str
    etag: str | None
    modified: str | None
    target: str | None


@dataclass(slots=True)
class Versions:
    latest: Version
    published: Version | None

    @property
    def published_page(self) -> Version | None:
        return self.published if self.published and self.published.form == Form.PAGE else None


_NAMES = [field.name for field in fields(Version)]
_COLUMNS = ", ".join(_NAMES)
_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS @versions (
        id INTEGER, draft INTEGER, form INTEGER, segment INTEGER, offset INTEGER, summary_size INTEGER, size INTEGER,
        weight INTEGER, digest TEXT, etag TEXT, modified TEXT, target TEXT, PRIMARY KEY (id, draft)) WITHOUT ROWID""",
    "CREATE INDEX IF NOT EXISTS @placed ON @versions (segment, size)",
    "CREATE TABLE IF NOT EXISTS @segments (number INTEGER PRIMARY KEY)",
    "CREATE TABLE IF NOT EXISTS @dropped (id INTEGER PRIMARY KEY)",
)


class PageStore:
    def __init__(self, state: flow.State) -> None:
        self._state = state
        for statement in _SCHEMA:
            state.sql(statement)
        self._last: int = state.sql("SELECT max(number) FROM @segments")[0][0] or 0

    def versions(self, ids: Iterable[int]) -> dict[int, Versions]:
        found: dict[int, Versions] = {}
        for version in self._select(f"id IN {EACH} ORDER BY id, draft", many(ids)):
            found.setdefault(version.id, Versions(version, None if version.draft else version)).latest = version
        return found

    def put(self, documents: Mapping[int, Document]) -> None:
        """Store each as the draft for its id."""
        if documents:
            segment, offsets = self._append([document.summary + document.body for document in documents.values()])
            self._write(map(_draft, documents, documents.values(), repeat(segment), offsets))

    def read(self, versions: Collection[Version], bodies: bool) -> dict[int, Document]:
        documents = {}
        for v, data in self._read(versions, bodies):
            summary, body = data[: v.summary_size], data[v.summary_size :]
            documents[v.id] = Document(Form(v.form), summary, body, v.weight, v.digest, v.etag, v.modified, v.target)
        return documents

    def redirects(self) -> dict[str, str]:
        """Each URL whose latest answer was a redirect, with its target."""
        pairs = select(
            self._state,
            "url, target",
            """FROM (SELECT id, target, max(draft) FROM @versions GROUP BY id) JOIN @urls USING (id)
               WHERE target IS NOT NULL AND id NOT IN @dropped""",
        )
        return dict(pairs)

    def drop_at_commit(self, ids: Iterable[int]) -> None:
        self._state.sql(f"INSERT OR IGNORE INTO @dropped {EACH[1:-1]}", (many(ids),))

    def drop_nothing(self) -> None:
        self._state.sql("DELETE FROM @dropped")

    def commit(self) -> None:
        self._state.sql("DELETE FROM @versions WHERE id IN @dropped")
        self._state.sql("UPDATE OR REPLACE @versions SET draft = 0 WHERE draft")
        self.drop_nothing()

    def discard_drafts(self) -> None:
        self._state.sql("DELETE FROM @versions WHERE draft")

    def next_wasteful(self, start: int) -> int | None:
        """The first segment from this one on that is mostly versions that have been replaced."""
        for (number,) in self._state.sql("SELECT number FROM @segments WHERE number >= ? ORDER BY number", (start,)):
            [(live,)] = self._state.sql("SELECT total(size) FROM @versions WHERE segment = ?", (number,))
            if live < self._segment(number).size / 2:
                return int(number)
        return None

    def evacuate(self, number: int) -> None:
        """Move some of a segment's versions to the newest one, and drop it once it is empty."""
        if number == self._last:
            self._start_segment()
        if versions := self._select("segment = ? LIMIT ?", number, _MOVED_AT_ONCE):
            moved = self._read(versions, bodies=True)
            segment, offsets = self._append([data for _, data in moved])
            for (version, _), offset in zip(moved, offsets, strict=False):
                version.segment, version.offset = segment, offset
            self._write(versions)
        else:
            self._state.sql("DELETE FROM @segments WHERE number = ?", (number,))
            self._state.drop_segment(f"pages:{number}")

    def _select(self, condition: str, *parameters: object) -> list[Version]:
        return [Version(*row) for row in select(self._state, _COLUMNS, f"FROM @versions WHERE {condition}", parameters)]

    def _write(self, versions: Iterable[Version]) -> None:
        rows = map(attrgetter(*_NAMES), versions)
        self._state.sql(f"INSERT OR REPLACE INTO @versions {unpacked(len(_NAMES))}", (many(rows),))

    def _read(self, versions: Collection[Version], bodies: bool) -> list[tuple[Version, bytes]]:
        by_segment = defaultdict(list)
        for version in versions:
            by_segment[version.segment].append(version)
        found = []
        for number, some in by_segment.items():
            with self._segment(number).path.open("rb", buffering=0) as file:
                found += [(v, os.pread(file.fileno(), v.size if bodies else v.summary_size, v.offset)) for v in some]
        return found

    def _append(self, records: list[bytes]) -> tuple[int, Iterable[int]]:
        if not self._last or self._segment(self._last).size >= SEGMENT_BYTES:
            self._start_segment()
        start = self._segment(self._last).append(b"".join(records))
        return self._last, accumulate(map(len, records), initial=start)

    def _start_segment(self) -> None:
        self._last += 1
        self._state.sql("INSERT INTO @segments VALUES (?)", (self._last,))

    def _segment(self, number: int) -> flow.Segment:
        return self._state.segment(f"pages:{number}")


def within(budget: int, ids: Iterable[int], versions: Mapping[int, Versions]) -> int:
    """How many of these URLs' stored bodies it takes to use up a budget of bytes."""
    weights = accumulate(versions[id].latest.weight if id in versions else 0 for id in ids)
    return 1 + sum(weight < budget for weight in weights)


def _draft(id: int, new: Document, segment: int, offset: int) -> Version:
    sizes = len(new.summary), len(new.summary) + len(new.body), new.weight
    return Version(id, 1, new.form, segment, offset, *sizes, new.digest, new.etag, new.modified, new.target)
