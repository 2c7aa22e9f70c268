"""A round's rows: its pages with their links, and how they differ from the last committed round's."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

import flow
from crawler import graph
from crawler.fetching.lease import Document, Form, Recipe
from crawler.parsing.documents import read_again
from crawler.parsing.page import decode, is_html
from crawler.parsing.summary import Summary, decompress
from crawler.rounds.books import Books
from crawler.scheduling.frontier import Entry
from crawler.shapes import CHANGE_COLUMNS, PAGE_COLUMNS
from crawler.storage.store import Version, Versions


@dataclass(slots=True)
class Found:
    """A URL's present answer, fresh or from the store."""

    entry: Entry
    document: Document
    summary: Summary
    before: Version | None
    """The page that the last committed round had here."""

    @property
    def changed(self) -> bool:
        return self.before is None or self.before.digest != self.document.digest


class Snapshot:
    def __init__(self, operator: flow.Operator, books: Books, recipe: Recipe) -> None:
        self._operator = operator
        self._books = books
        self._recipe = recipe
        self._columns = [name for name in PAGE_COLUMNS if name in operator.wanted()] or ["id"]
        self._needs_bodies = "html" in self._columns or "body" in self._columns
        self.links = operator.state.spool("links")

    def load(self, entries: Sequence[Entry], versions: dict[int, Versions]) -> list[Found]:
        """The latest stored answers, with their links as the options now have them."""
        documents = self._books.store.read([versions[entry.id].latest for entry in entries], self._needs_bodies)
        found = [
            Found(e, documents[e.id], Summary.unpack(documents[e.id].summary), versions[e.id].published_page)
            for e in entries
        ]
        if stale := [
            one for one in found if one.document.form <= Form.UNINDEXED and not one.summary.suits(self._recipe)
        ]:
            whole = self._books.store.read([versions[one.entry.id].latest for one in stale], bodies=True)
            items = [(one.entry.url, whole[one.entry.id], self._recipe) for one in stale]
            for one, document in zip(stale, self._operator.map(read_again, items), strict=True):
                one.document, one.summary = document, Summary.unpack(document.summary)
            if not self._operator.round.offline:
                self._books.store.put({one.entry.id: one.document for one in stale})
        return found

    def add(self, pages: Sequence[Found]) -> None:
        """Put pages into the round. The caller stores their entries' `emitted`."""
        if not pages:
            return
        progress, operator = self._books.progress, self._operator
        progress.pages += len(pages)
        for page in pages:
            page.entry.emitted = progress.stamp
        operator.emit(self.rows(pages))
        if operator.wanted("changes"):
            self._emit_changes([page for page in pages if page.changed])
        if operator.wanted("outlinks") or operator.wanted("links"):
            packed = packed_links(pages)
            if operator.wanted("outlinks"):
                operator.emit(graph.outlinks(packed), "outlinks")
            if operator.wanted("links"):
                self.links.append(packed)

    def report_removed(self, pages: Sequence[tuple[Entry, Version]]) -> None:
        self._books.counts["removed"] += len(pages)
        if pages and self._operator.wanted("changes"):
            texts = self._texts([version for _, version in pages])
            rows = [(entry.url, "removed", None, texts[entry.id]) for entry, _ in pages]
            self._operator.emit(_changes(rows), "changes")

    def rows(self, pages: Sequence[Found]) -> pl.DataFrame:
        bodies = [decompress(page.document.body) for page in pages] if self._needs_bodies else []
        values = {
            "id": (page.entry.id for page in pages),
            "url": (page.entry.url for page in pages),
            "status": (page.summary.status for page in pages),
            "fetched_at": (round((page.entry.fetched_at or 0) * 1000) * 1000 for page in pages),
            "changed": (page.changed for page in pages),
            "depth": (page.entry.depth for page in pages),
            "title": (page.summary.title for page in pages),
            "text": (page.summary.text for page in pages),
            "html": (_html(body, page.summary.content_type) for page, body in zip(pages, bodies, strict=True)),
            "headers": (page.summary.headers for page in pages),
            "body": iter(bodies),
        }
        return pl.DataFrame([_column(name, list(values[name]), PAGE_COLUMNS[name]) for name in self._columns])

    def _emit_changes(self, pages: Sequence[Found]) -> None:
        texts = self._texts([page.before for page in pages if page.before])
        rows = [
            (page.entry.url, "changed" if page.before else "new", page.summary.text, texts.get(page.entry.id))
            for page in pages
        ]
        self._operator.emit(_changes(rows), "changes")

    def _texts(self, versions: Sequence[Version]) -> dict[int, bytes]:
        documents = self._books.store.read(versions, bodies=False)
        return {id: Summary.unpack(document.summary).text for id, document in documents.items()}


def packed_links(pages: Sequence[Found]) -> pl.DataFrame:
    return graph.pack((page.entry.id, page.entry.url, page.summary.urls, page.summary.anchors) for page in pages)


def _changes(rows: Sequence[Sequence[object]]) -> pl.DataFrame:
    return pl.DataFrame(
        [_column(name, [row[n] for row in rows], type) for n, (name, type) in enumerate(CHANGE_COLUMNS.items())]
    )


def _column(name: str, values: list[object], type: pl.DataType) -> pl.Series:
    is_utf8 = name in ("text", "previous_text")
    return pl.Series(name, values, pl.Binary).cast(type) if is_utf8 else pl.Series(name, values, type)


def _html(body: bytes, content_type: str | None) -> str | None:
    return decode(body, content_type) if is_html(body, content_type) else None
