"""`next_page`: from one page of a list to the next, and what it means if that chain breaks.

A list's later pages keep its first page's role and depth, and have one hop, which tells them from linked pages.
"""

import json
import re
from contextlib import suppress
from typing import Any

import flow
from crawler.fetching.fetcher import Failure, Fault
from crawler.fetching.lease import Role
from crawler.fetching.resource import WITH_BODY, Resource, redirect
from crawler.options import NextPage
from crawler.parsing.media_types import JSON
from crawler.scheduling.frontier import Entry, Frontier, Standing
from crawler.storage.store import PageStore
from crawler.web.directives import header_links
from crawler.web.json_paths import find_all
from crawler.web.parameters import parameter, with_parameter
from crawler.web.urls import resolve

END = Failure(Fault.GONE, "the list has ended before this page", "end")

_PAST_THE_END = (204, 400, 404, 410, 416, 422)
_COUNTS_ROWS = re.compile(r"offset|skip|^_?(?:start|from)(?:_?(?:at|index|row))?$", re.IGNORECASE)
_DEEPEST_LIST = 4
_MOST_BREAKS = 1000

Lists = dict[tuple[str, ...], list[Any]]


class Paging:
    def __init__(self, operator: flow.Operator, rule: NextPage, frontier: Frontier, store: PageStore) -> None:
        self.breaks: dict[str, str] = operator.state.get("broken lists", {})
        """The pages of lists that have failed in this sweep, and why."""
        self._operator = operator
        self._rule = rule
        self._frontier = frontier
        self._store = store

    def save(self) -> None:
        self._operator.state.put("broken lists", self.breaks)

    def note_failure(self, entry: Entry, failure: Failure) -> None:
        """A first page that is gone takes its list with it, as any seed does."""
        is_break = _is_later_page(entry) or (entry.depth == 0 and failure.fault is not Fault.GONE)
        if is_break and failure is not END and len(self.breaks) < _MOST_BREAKS:
            self.breaks[entry.url] = failure.reason

    def next_url(self, entry: Entry, resource: Resource) -> str | None:
        """Raises ValueError if the page names a next one that is no URL."""
        if entry.standing == Standing.DONE:
            self.breaks.pop(entry.url, None)
        url = self._count_on(entry, resource) if self._rule.is_counter else self._named_next(entry, resource)
        known = self._frontier.find([url]).get(url) if url else None
        if known and known.sweep == self._frontier.sweep.number and known.referrer != entry.id:
            first = entry.seed or entry.id
            if known.id == entry.id or (entry.depth == known.depth and first in (known.id, known.seed)):
                self._operator.log.warning("the paging ends at %s, since its cursor repeats an earlier one", entry.url)
                return None
        return url

    def judge(self, entry: Entry, result: Resource | Failure, status: int | None) -> Resource | Failure:
        """A counter learns that it has gone too far only by asking. What it gets there is no page, and no error."""
        if not (self._rule.is_counter and _is_later_page(entry) and entry.referrer):
            return result
        if isinstance(result, Failure):
            return END if status in _PAST_THE_END else result
        if result.kind not in WITH_BODY or not (earlier := self._page_before(entry)):
            return result
        before, page = earlier
        old = self._lists(page)
        path = _main(old)
        rows, old_rows = self._lists(result).get(path, []), old.get(path, [])
        if parameter(before.url, self._param) is None and not _COUNTS_ROWS.search(self._param):
            # The seed had no number. Page 1 is the same page if the site counts from 1, and the next if from 0.
            is_second_ask = str(parameter(entry.url, self._param)) != "1"
            if not is_second_ask and 2 * sum(row in old_rows for row in rows) > len(rows):
                return redirect(200, with_parameter(entry.url, self._param, 2))
        if rows and rows == old_rows:
            self._operator.log.warning("the paging ends at %s, which repeats the page before it", entry.url)
        return result if rows and rows != old_rows else END

    @property
    def _param(self) -> str:
        return self._rule.param or ""

    def _named_next(self, entry: Entry, resource: Resource) -> str | None:
        rule = self._rule
        if rule.header:
            found: list[Any] = _headers(resource, rule.header)
        else:
            found = find_all(rule.path or "", _document(resource))
        if not rule.param and (not found or (rule.header or "").lower() == "link"):
            found = list(header_links(_headers(resource, "link"), "next"))
        if not found or (value := found[-1]) is None or value is False or value == "":
            return None
        if rule.param:
            return with_parameter(entry.url, rule.param, value)
        with suppress(ValueError):
            if isinstance(value, str) and re.search(r"[/?.]", value) and (url := resolve(entry.url, value)):
                return url
        advice = f'if that is a cursor, write next_page = {{param = "…", from = "{rule.path}"}}'
        raise ValueError(f"its next page is given as {json.dumps(value)[:80]}, which is no URL; {advice}")

    def _count_on(self, entry: Entry, resource: Resource) -> str | None:
        lists = self._lists(resource)
        if entry.depth or not (rows := lists.get(_main(lists))):
            return None
        now = parameter(entry.url, self._param)
        if now is not None and not str(now).isdecimal():
            raise ValueError(f'its parameter "{self._param}" is no number, so `next_page` cannot count on from it')
        step = self._rule.step or (len(rows) if _COUNTS_ROWS.search(self._param) else 1)
        number = int(str(now or 0)) + step
        return with_parameter(entry.url, self._param, str(number) if isinstance(now, str) else number)

    def _page_before(self, entry: Entry) -> tuple[Entry, Resource] | None:
        """The page that led to this one, through any redirects."""
        first = self._frontier.get([entry.requested]).get(entry.requested or 0, entry)
        before = self._frontier.get([first.referrer]).get(first.referrer or 0)
        if not before or not (stored := self._store.versions([before.id]).get(before.id)):
            return None
        return before, self._store.read([stored.latest], bodies=False)[before.id]

    def _lists(self, resource: Resource) -> Lists:
        """Each list in a JSON answer, by its path. Any other page counts as a list of its lines."""
        if resource.media_type != JSON and not resource.media_type.endswith("+json"):
            return {(): (resource.text or b"").splitlines()}
        if self._rule.rows:
            found = find_all(self._rule.rows, _document(resource))
            return {(): found[0] if len(found) == 1 and isinstance(found[0], list) else list(filter(None, found))}
        lists: Lists = {}
        pending: list[tuple[tuple[str, ...], Any]] = [((), _document(resource))]
        for path, value in pending:
            if isinstance(value, list):
                lists[path] = value
            elif isinstance(value, dict) and len(path) < _DEEPEST_LIST:
                pending += [((*path, key), item) for key, item in value.items() if isinstance(item, list | dict)]
        return lists


def _is_later_page(entry: Entry) -> bool:
    return entry.hops > 0 and entry.role != Role.SITEMAP and (entry.requested is None or entry.depth == 0)


def _main(lists: Lists) -> tuple[str, ...]:
    """The list that holds the rows: the largest of records, or else the largest."""

    def rank(path: tuple[str, ...]) -> tuple[bool, int]:
        return any(isinstance(row, dict | list) for row in lists[path][:1]), len(str(lists[path]))

    return max(lists, key=rank, default=())


def _document(resource: Resource) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(resource.text or b"", strict=False)
    return None


def _headers(resource: Resource, name: str) -> list[str]:
    lines = (line.partition(": ") for line in resource.headers.split("\n"))
    return [value for key, _, value in lines if key.lower() == name.lower()]
