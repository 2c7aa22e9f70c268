"""`next_page`: from one page of a list to the next, and what it means if that chain breaks.

A list's later pages keep its first page's role and depth, and have one hop, which tells them from linked pages.
"""

import json
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import flow
from crawler.fetching.fetcher import Failure, Fault
from crawler.fetching.lease import Role
from crawler.fetching.resource import WITH_BODY, Resource, redirect
from crawler.options import NextPage
from crawler.scheduling.frontier import Entry, Frontier, Standing
from crawler.storage.store import PageStore
from crawler.web.api_answers import Lists, complaint, lists_in, main_list, promises_more
from crawler.web.directives import header_links
from crawler.web.json_paths import find_all
from crawler.web.parameters import parameter, with_parameter
from crawler.web.urls import resolve

END = Failure(Fault.GONE, "the list has ended before this page", "end")

_PAST_THE_END = (204, 400, 404, 410, 416, 422)
_COUNTS_ROWS = re.compile(r"offset|skip|^_?(?:start|from)(?:_?(?:at|index|row))?$", re.IGNORECASE)
_SAYS_THE_END = re.compile(r"no (?:more|result|record|data|item)|nothing|out of range|(?:invalid|no such) page", re.I)
_MOST_BREAKS = 1000
_PAGER_LINKS = 3


class _Earlier(NamedTuple):
    entry: Entry
    page: Resource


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
        if self._met_before(entry, url):
            self._operator.log.warning("the paging ends at %s, since its cursor repeats an earlier one", entry.url)
            return None
        return url

    def judge(self, entry: Entry, result: Resource | Failure, status: int | None) -> Resource | Failure:
        """What an answer is worth as a page of its list. One past the end is no page, and no error."""
        is_page = isinstance(result, Resource) and result.kind in WITH_BODY
        before = self._page_before(entry) if _is_later_page(entry) else None
        if isinstance(result, Failure):
            is_past_the_end = status in _PAST_THE_END and self._rule.is_counter
            return END if before and is_past_the_end and not self._promises_more(before, entry) else result
        if not is_page or (entry.depth and not before):
            return result
        if said := complaint(_document(result)):
            if before and _SAYS_THE_END.search(said):
                return END
            return Failure(Fault.BROKEN, f"it gives an error in place of rows: {said}", "paging")
        if not before:
            return result
        if _is_json(before.page) and not _is_json(result):
            return Failure(Fault.BROKEN, "it is no JSON, unlike the page before it", "paging")
        return self._judge_count(entry, result, before) if self._rule.is_counter else self._judge_cursor(entry, result)

    def _judge_count(self, entry: Entry, page: Resource, before: _Earlier) -> Resource | Failure:
        rows, old_rows = self._rows(page, before.page)
        if rows and parameter(before.entry.url, self._param) is None:
            # The seed had no number, so only this page shows whether the site counts from 0 or from 1.
            number = self._number(entry)
            if self._counts_rows:
                is_one_short = number == self._step(old_rows) and rows[:1] == old_rows[-1:]
            else:
                is_one_short = number == 1 and 2 * sum(row in old_rows for row in rows) > len(rows)
            if is_one_short:
                return redirect(200, with_parameter(entry.url, self._param, number + 1))
        if rows and rows == old_rows:
            self._operator.log.warning("the paging ends at %s, which repeats the page before it", entry.url)
        return page if rows and rows != old_rows and not self._is_second_blank(entry, page, before) else END

    def _judge_cursor(self, entry: Entry, page: Resource) -> Resource | Failure:
        """A site that does not know a cursor, such as the 0 that stands for none, starts the list again."""
        with suppress(ValueError):
            if (known := self._met_before(entry, self._named_next(entry, page))) and (twin := self._page_before(known)):
                rows, old_rows = self._rows(page, twin.page)
                if rows and rows == old_rows:
                    self._operator.log.warning("the paging ends at %s, since its cursor repeats rows", entry.url)
                    return END
        return page

    def _is_second_blank(self, entry: Entry, page: Resource, before: _Earlier) -> bool:
        """Past its end, a list in HTML may say "Page 8: no results", and so on for ever."""
        if _is_json(page) or not (first := self._stored(entry.seed)):
            return False
        text, old_text, first_text = (
            _without_number(one.page, self._number(one.entry) or 1) for one in (_Earlier(entry, page), before, first)
        )
        return text == old_text != first_text and len(set(page.urls) - set(before.page.urls)) <= _PAGER_LINKS

    def _promises_more(self, before: _Earlier, entry: Entry) -> bool:
        """Search APIs refuse to count past some limit, with the same status as others give past the end."""
        seen = self._number(entry)
        if not self._counts_rows:
            full, first = self._page_before(before.entry) or before, self._frontier.get([entry.seed]).values()
            seen = (seen - any(map(self._number, first))) * max(map(len, self._rows(before.page, full.page)))
        totals = [total for name in ("x-total-count", "x-total") for total in _headers(before.page, name)]
        says_so = any(total.isdecimal() and int(total) > seen for total in totals)
        return says_so or promises_more(_document(before.page), seen)

    def _met_before(self, entry: Entry, url: str | None) -> Entry | None:
        """The page at a URL, if this list has been there already."""
        known = self._frontier.find([url]).get(url) if url else None
        if not known or known.sweep != self._frontier.sweep.number or known.referrer == entry.id:
            return None
        is_of_this_list = entry.depth == known.depth and (entry.seed or entry.id) in (known.id, known.seed)
        return known if known.id == entry.id or is_of_this_list else None

    def _number(self, entry: Entry) -> int:
        text = str(parameter(entry.url, self._param))
        return int(text) if text.isdecimal() else 0

    def _step(self, rows: list[Any]) -> int:
        return self._rule.step or (len(rows) if self._counts_rows else 1)

    @property
    def _counts_rows(self) -> bool:
        return bool(_COUNTS_ROWS.search(self._param)) or (self._rule.step or 1) > 1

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
        if entry.depth or not (rows := lists.get(main_list(lists))):
            return None
        now = parameter(entry.url, self._param)
        if now is not None and not str(now).isdecimal():
            raise ValueError(f'its parameter "{self._param}" is no number, so `next_page` cannot count on from it')
        number = self._number(entry) + self._step(rows)
        return with_parameter(entry.url, self._param, str(number) if isinstance(now, str) else number)

    def _page_before(self, entry: Entry) -> _Earlier | None:
        """The page that led to this one, through any redirects."""
        return self._stored(self._frontier.get([entry.requested]).get(entry.requested or 0, entry).referrer)

    def _stored(self, id: int | None) -> _Earlier | None:
        entry = self._frontier.get([id]).get(id or 0)
        if not entry or not (stored := self._store.versions([entry.id]).get(entry.id)):
            return None
        return _Earlier(entry, self._store.read([stored.latest], bodies=False)[entry.id])

    def _rows(self, page: Resource, earlier: Resource) -> tuple[list[Any], list[Any]]:
        """The rows of both pages, from where the earlier one has them."""
        old = self._lists(earlier)
        path = main_list(old)
        return self._lists(page).get(path, []), old.get(path, [])

    def _lists(self, resource: Resource) -> Lists:
        """Each list in a JSON answer, by its path. Any other page counts as a list of its lines."""
        if not _is_json(resource):
            return {(): (resource.text or b"").splitlines()}
        if not self._rule.rows:
            return lists_in(_document(resource))
        found = find_all(self._rule.rows, _document(resource))
        return {(): found[0] if len(found) == 1 and isinstance(found[0], list) else list(filter(None, found))}


def _is_later_page(entry: Entry) -> bool:
    return entry.hops > 0 and entry.role != Role.SITEMAP and (entry.requested is None or entry.depth == 0)


def _without_number(page: Resource, number: int) -> bytes:
    return re.sub(rb"\b(?:%d|%d|%d)\b" % (number - 1, number, number + 1), b"", page.text or b"")


def _is_json(resource: Resource) -> bool:
    """Whatever type it is said to be."""
    return resource.media_type.endswith(("/json", "+json")) or isinstance(_document(resource), dict | list)


def _document(resource: Resource) -> Any:
    return _parsed(resource.text or b"")


@lru_cache(maxsize=4)
def _parsed(text: bytes) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)
    return None


def _headers(resource: Resource, name: str) -> list[str]:
    lines = (line.partition(": ") for line in resource.headers.split("\n"))
    return [value for key, _, value in lines if key.lower() == name.lower()]
