"""The stored pages that a round emits without fetching them, and the ones that it drops."""

import json
from collections.abc import Iterator

import flow
from crawler.fetching.lease import Form, Role
from crawler.rounds.books import Books
from crawler.rounds.snapshot import Found, Snapshot
from crawler.scheduling.frontier import Entry, Standing
from crawler.sql import EACH, many
from crawler.storage.store import Versions, within

_ROWS_IN_A_SLICE = 1_000
_BYTES_IN_A_SLICE = 6_000_000

# For a URL that this round did not emit: its stored answer stays unless it is known to be gone, or a whole sweep did
# not get to it on a host that answered.
_STAYS = f"""(? OR CASE WHEN sweep = ? AND standing >= {Standing.DONE} THEN standing != {Standing.GONE}
                        ELSE NOT ? OR host IN {EACH} END)"""

# A seed that failed is about to be tried again, unless the round is only being redone.
_SETTLED = (
    f"sweep = ? AND (standing = {Standing.DONE} OR (standing = {Standing.FAILED} AND (? OR role != {Role.SEED})))"
)


class Closing:
    def __init__(self, books: Books, snapshot: Snapshot) -> None:
        self._books = books
        self._snapshot = snapshot

    def replay(self) -> bool:
        """Emit some of the pages that the sweep has fetched already, and return whether more may be left."""
        progress = self._books.progress
        entries, versions = self._slice(progress.cursor, _SETTLED, progress.sweep, progress.is_redone)
        self._emit(entries, versions)
        return self._advance(entries)

    def check(self) -> None:
        """Raises `flow.Withheld` if the snapshot would be gutted or empty."""
        progress, options = self._books.progress, self._books.options
        [(kept,)] = self._books.state.sql(
            f"""SELECT count() FROM (SELECT id, form, max(draft) FROM @versions GROUP BY id) CROSS JOIN @urls USING (id)
                WHERE form = {Form.PAGE} AND emitted != ? AND {_STAYS}""",
            (progress.stamp, *self._staying()),
        )
        pages, before = progress.pages + kept, progress.published
        cause = f" (the first error: {progress.first_error})" if progress.first_error else ""
        if not (progress.offline or progress.may_shrink) and before - pages > options.max_loss * before:
            raise flow.Withheld(
                f"the snapshot would shrink from {before:,} pages to {pages:,}, by more than max_loss = "
                f"{options.max_loss:g}{cause}; if the pages are really gone, set max_loss = 1 for a round"
            )
        if not pages and (why := self._why_no_page()):
            raise flow.Withheld(f"the crawl got no page: {why}")

    def close(self) -> bool:
        """Emit or drop some of the stored pages that the round has not emitted, and return whether more may be left."""
        books, progress = self._books, self._books.progress
        entries, versions = self._slice(progress.cursor, "emitted != ?", progress.stamp)
        if not entries:
            return False
        query = f"SELECT json_group_array(id) FROM @urls WHERE id IN {EACH} AND {_STAYS}"
        staying = set(json.loads(books.state.sql(query, (many(e.id for e in entries), *self._staying()))[0][0]))
        self._emit([entry for entry in entries if entry.id in staying], versions)
        left = [entry for entry in entries if entry.emitted != progress.stamp]
        if not progress.offline:
            books.store.drop_at_commit(
                e.id for e in left if e.id not in staying or versions[e.id].latest.form == Form.PAGE
            )
            self._snapshot.report_removed([(e, page) for e in left if (page := versions[e.id].published_page)])
        return self._advance(entries)

    def stored_pages(self) -> Iterator[list[Found]]:
        """Every page that is not known to be gone, without a change to the state."""
        cursor, progress = 0, self._books.progress
        while True:
            condition = f"(? OR sweep != ? OR standing != {Standing.GONE})"
            entries, versions = self._slice(cursor, condition, progress.swept, progress.sweep)
            if not entries:
                return
            cursor = entries[-1].id
            yield [found for found in self._snapshot.load(entries, versions) if found.document.form is Form.PAGE]

    def _slice(self, cursor: int, condition: str, *parameters: object) -> tuple[list[Entry], dict[int, Versions]]:
        entries = self._books.frontier.stored_after(cursor, _ROWS_IN_A_SLICE, condition, *parameters)
        versions = self._books.store.versions(entry.id for entry in entries)
        return entries[: within(_BYTES_IN_A_SLICE, (entry.id for entry in entries), versions)], versions

    def _emit(self, entries: list[Entry], versions: dict[int, Versions]) -> None:
        readable = [entry for entry in entries if versions[entry.id].latest.form <= Form.UNINDEXED]
        pages = [found for found in self._snapshot.load(readable, versions) if found.document.form is Form.PAGE]
        del pages[max(0, int(min(self._books.room, len(pages)))) :]
        self._snapshot.add(pages)
        self._books.frontier.update([page.entry for page in pages], "emitted")

    def _advance(self, entries: list[Entry]) -> bool:
        if entries:
            self._books.progress.cursor = entries[-1].id
        return bool(entries)

    def _staying(self) -> tuple[object, ...]:
        progress = self._books.progress
        missed = many(host.name for host in self._books.schedule.hosts.values() if host.missed)
        return progress.offline, progress.sweep, progress.swept, missed

    def _why_no_page(self) -> str | None:
        """None if it was given nothing to fetch."""
        books = self._books
        if books.progress.offline:
            return "none is stored yet; run once without --offline"
        skips = [
            f"{key.removeprefix('skipped.')}: {n:,.0f}" for key, n in books.counts.items() if "skipped." in key and n
        ]
        if books.progress.first_error or skips:
            return books.progress.first_error or f"all that it found was skipped ({', '.join(skips)})"
        if not books.progress.swept:
            return "the round was ended before one came"
        return "its seeds list none" if books.options.seeds else None
