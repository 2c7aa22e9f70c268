"""Archives and folders of HTML, with the outputs of a crawl."""

import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace

import polars as pl

import flow
from crawler.graph import among, outlinks, pack
from crawler.parsing.page import is_page
from crawler.shapes import ERROR_COLUMNS, PAGE_COLUMNS, page_shapes
from crawler.web.warc import Capture
from operators.files.reading.captures import Item, archived, saved
from operators.files.reading.parse import Job, Row, link_key, parse_captures
from operators.files.reading.paths import Found
from operators.files.reading.reader import Reader, numbered
from operators.files.reading.source import PIECE_BYTES, Cursor, Flaw, Piece

_JOB_BYTES = 250_000
_MOST_ITEMS = 2_000
_ROW_COLUMNS = {name: type for name, type in PAGE_COLUMNS.items() if name not in ("id", "changed", "depth")}

# A mirror keeps each site in a folder named after its host.
_AS_PATHS = pl.col("url").str.replace_all(r"(?m)^https?://", "").str.replace_all(r"(?m)/?(\?.*)?$", "")


class Pages(Reader):
    def __init__(self, operator: flow.Operator, found: Found, encoding: str | None) -> None:
        super().__init__(operator)
        self._found = found
        self._encoding = encoding
        self._in_folder = found.format == "html"

    def declare(self, plan: flow.Plan) -> None:
        for name, shape in page_shapes(plan.name).items():
            plan.output(name, shape)

    def pieces(self, cursor: Cursor) -> Generator[Piece, None, None]:
        items = saved(self._found, cursor, self._encoding) if self._in_folder else archived(self._found, cursor)
        job = self._empty_job()
        for group in _groups(items, PIECE_BYTES):
            jobs = [replace(job, captures=_captures(part)) for part in _groups(self._pages(group), _JOB_BYTES)]
            rows = self._parse(jobs)
            flaws = [item.found for item in group if isinstance(item.found, Flaw)]
            flaws += [Flaw(row.url, row.error) for row in rows if row.error]
            yield Piece(_frame([row for row in rows if not row.error]), group[-1].cursor, group[-1].bytes_done, flaws)

    def emit(self, piece: Piece, first_id: int) -> None:
        operator = self.operator
        pages = numbered(piece.rows, first_id).with_columns(changed=True, depth=pl.lit(None, pl.Int64))
        changes = pages.select("url", "text", change=pl.lit("new"), previous_text=pl.lit(None, pl.String))
        packed = pages["links"].struct.unnest().with_columns(start=pages["id"])
        for output, rows in {"main": pages, "outlinks": outlinks(packed), "changes": changes}.items():
            operator.emit(rows.select(operator.wanted(output)), output)
        flaws = [(flaw.place, flaw.reason) for flaw in piece.flaws]
        operator.emit(pl.DataFrame(flaws, schema=ERROR_COLUMNS, orient="row"), "errors")
        if operator.wanted("links"):
            operator.state.spool("links").append(packed.with_columns(_AS_PATHS) if self._in_folder else packed)

    def answer(self) -> None:
        packed, redirects = self.operator.state.spool("links"), self.operator.state.spool("redirects")
        if not packed:
            return
        pages = set(packed.scan().select("page").collect()["page"])
        moved = _shorter_names(pages) if self._in_folder else dict(row for part in redirects for row in part.rows())
        for links in among(packed, {url: to for url, to in moved.items() if url not in pages}):
            self.operator.emit(links.select(self.operator.wanted("links")), "links")

    def _empty_job(self) -> Job:
        wanted = self.operator.wanted
        link_columns = {*wanted("outlinks"), *wanted("links")}
        columns = frozenset({*wanted(), *wanted("changes")})
        has_sites = all(file.parent != self._found.root for file in self._found.files)
        return Job([], columns, bool(link_columns), "anchor" in link_columns, self._in_folder, has_sites)

    def _pages(self, items: Sequence[Item]) -> list[Item]:
        """The captures that a crawl would have made rows of. The others are counted, and redirects are kept."""
        pages, redirects, counts = [], [], self.operator.counts
        for item in items:
            if not isinstance(capture := item.found, Capture):
                continue
            if 300 <= capture.status < 400 and (location := capture.header("location")):
                redirects.append((link_key(capture.url), link_key(location, capture.url)))
                counts["skipped.redirect"] += 1
            elif not 200 <= capture.status < 300:
                counts["skipped.status"] += 1
            elif not _is_readable(capture):
                counts["skipped.type"] += 1
            else:
                pages.append(item)
        if self.operator.wanted("links"):
            self.operator.state.spool("redirects").append(pl.DataFrame(redirects, schema=["key", "to"], orient="row"))
        return pages

    def _parse(self, jobs: list[Job]) -> list[Row]:
        """A page that kills workers is found by halving, and becomes an error."""
        try:
            return [row for rows in self.operator.map(parse_captures, jobs) for row in rows]
        except flow.WorkerLost as error:
            first, *others = captures = [capture for job in jobs for capture in job.captures]
            if not others:
                return [Row(first.url, first.url, first.status, None, error=f"parsing it ends the worker: {error}")]
            halves = captures[: len(captures) // 2], captures[len(captures) // 2 :]
            return [row for half in halves for row in self._parse([replace(jobs[0], captures=half)])]


def _frame(rows: list[Row]) -> pl.DataFrame:
    pages = pl.DataFrame({name: [getattr(row, name) for row in rows] for name in _ROW_COLUMNS}, schema=_ROW_COLUMNS)
    return pages.with_columns(links=pack((0, row.key, row.targets, row.anchors) for row in rows).to_struct())


def _shorter_names(paths: set[str]) -> dict[str, str]:
    """A saved page also answers to its name without the extension, and an index to its folder."""
    endings = (r"\.x?html?$", r"(^|/)index\.x?html?$")
    return {re.sub(ending, "", path): path for ending in endings for path in sorted(paths)}


def _is_readable(capture: Capture) -> bool:
    kind = capture.header("content-type")
    is_binary = not kind and not capture.header("content-encoding") and b"\0" in capture.body[:1024]
    return is_page(kind) and not is_binary


def _captures(items: Sequence[Item]) -> list[Capture]:
    return [item.found for item in items if isinstance(item.found, Capture)]


def _groups(items: Iterable[Item], most_bytes: int) -> Iterator[list[Item]]:
    group, size = [], 0
    for item in items:
        group.append(item)
        size += len(item.found.body) if isinstance(item.found, Capture) else 0
        if size >= most_bytes or len(group) == _MOST_ITEMS:
            yield group
            group, size = [], 0
    if group:
        yield group
