"""What the workers do for `read`: captures into pages. This module does not import Polars."""

from dataclasses import dataclass, field
from datetime import datetime
from urllib.parse import quote, unquote

from w3lib.encoding import html_body_declared_encoding

from crawler.parsing.page import Unreadable, parse_page
from crawler.web.urls import resolve
from crawler.web.warc import Capture, Damaged, decoded

_HOST = "http://folder.invalid/"
_FOLDER = f"{_HOST}~/"


@dataclass(frozen=True)
class Job:
    captures: list[Capture]
    columns: frozenset[str]
    links: bool
    anchors: bool
    in_folder: bool
    """The URLs are paths within a folder."""
    has_sites: bool
    """The first part of such a path is its site, from which a link that starts with "/" sets out."""


@dataclass
class Row:
    url: str
    key: str
    """The URL as links spell it."""
    status: int
    fetched_at: datetime | None
    title: str | None = None
    text: str | None = None
    html: str | None = None
    headers: str | None = None
    body: bytes | None = None
    targets: list[str] = field(default_factory=list)
    anchors: list[str] = field(default_factory=list)
    error: str | None = None


def parse_captures(job: Job) -> list[Row]:
    return [_row(capture, job) for capture in job.captures]


def link_key(url: str, base: str = "about:blank") -> str:
    try:
        return resolve(base, url) or url
    except ValueError:
        return url


def _row(capture: Capture, job: Job) -> Row:
    url = capture.url
    row = Row(url, url if job.in_folder else link_key(url), capture.status, capture.fetched_at)
    base = _FOLDER + quote(url) if job.in_folder else row.key if row.key.startswith("http") else _FOLDER
    try:
        capture = decoded(capture)
        kind = _saved_type(capture) if job.in_folder else capture.header("content-type")
        page = parse_page(capture.body, kind, base, links=job.links, anchors=job.anchors)
    except (Damaged, Unreadable) as error:
        row.error = str(error)
        return row
    headers = "\n".join(f"{name}: {value}" for name, value in capture.headers)
    values = {"title": page.title, "text": page.text, "html": page.html, "headers": headers, "body": capture.body}
    for column in job.columns & values.keys():
        setattr(row, column, values[column])
    site = url[: url.find("/") + 1] if job.has_sites else ""
    row.targets = [_local(target, site) if target.startswith(_HOST) else target for target in page.links.urls]
    row.anchors = [anchor for _, anchor in page.links]
    return row


def _saved_type(capture: Capture) -> str | None:
    """A saved page has no header to tell its encoding, so one that declares none is read like any saved text."""
    kind = capture.header("content-type")
    if kind != "text/html" or capture.body.isascii() or html_body_declared_encoding(capture.body):
        return kind
    from flow import decode

    return f"{kind}; charset={decode(capture.body).original_encoding}"


def _local(target: str, site: str) -> str:
    is_relative = target.startswith(_FOLDER)
    path = target.removeprefix(_FOLDER) if is_relative else site + target.removeprefix(_HOST)
    return unquote(path).replace("\n", " ") or "index.html"
