"""From a whole answer to the document that is stored for it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from crawler.fetching.lease import Document, Form, Miss, Recipe, Request, Role, Verdict
from crawler.parsing.links import Links, directives_in
from crawler.parsing.page import Unreadable, is_html, is_page, media_type, parse_page
from crawler.parsing.sitemaps import parse_listing
from crawler.parsing.summary import Summary, compress, decompress

_LISTING_FORMS = {"sitemap": Form.SITEMAP, "index": Form.INDEX, "feed": Form.FEED}
_LISTING_TYPE = re.compile(r"xml|rss|atom|gzip|octet-stream")
_HTML_START = re.compile(rb"\s*<(?:!doctype html|html)", re.IGNORECASE)
_ROBOTS_HEADER = re.compile(r"^x-robots-tag: (.*)", re.IGNORECASE | re.MULTILINE)
_OTHER_AGENT = re.compile(r"\s*(?!flow\b|max-|unavailable_after)[\w-]+\s*:", re.IGNORECASE)
_UNSTORED_HEADERS = frozenset(
    {b"content-encoding", b"transfer-encoding", b"content-length", b"connection", b"keep-alive"}
    | {b"set-cookie", b"set-cookie2", b"cookie", b"authorization", b"proxy-authorization", b"authentication-info"}
)


@dataclass(slots=True)
class Answer:
    request: Request
    body: bytes
    head: Summary
    """Its status, headers and content type."""
    etag: str | None
    modified: str | None


def is_worth_reading(content_type: str | None, role: Role) -> bool:
    return is_page(content_type) or (role >= Role.SITEMAP and bool(_LISTING_TYPE.search(media_type(content_type))))


def wrong_type(content_type: str | None) -> Miss:
    return Miss(
        Verdict.GONE, f"it is {media_type(content_type)[:100] or 'binary'}, not a page, sitemap or feed", "type"
    )


def stored_headers(headers: Iterable[tuple[bytes, bytes]], size: int) -> str:
    """Headers that describe the body as it is stored, and hold no credentials."""
    lines = [b"%b: %b" % header for header in headers if header[0].lower() not in _UNSTORED_HEADERS]
    return b"\n".join([*lines, b"Content-Length: %d" % size]).decode(errors="replace")


def redirect(status: int, target: str) -> Document:
    return Document(Form.REDIRECT, Summary(status, [target]).pack(), target=target)


def unreadable(error: Exception) -> Miss:
    """Whatever a page does to a library, it costs only that page."""
    return Miss(Verdict.FAILED, f"it could not be read ({type(error).__name__})", "damaged")


def read_document(answer: Answer, recipe: Recipe) -> Document | Miss:
    try:
        document = _read(answer.request, answer.body, answer.head, recipe)
    except Unreadable as limit:
        return Miss(Verdict.FAILED, str(limit), "size")
    except Exception as error:
        return unreadable(error)
    if isinstance(document, Document):
        document.etag, document.modified = answer.etag, answer.modified
    return document


def read_again(stored: tuple[str, Document, Recipe]) -> Document:
    """A stored page under another recipe."""
    url, old, recipe = stored
    new = _read_page(url, decompress(old.body), Summary.unpack(old.summary), recipe)
    new.etag, new.modified = old.etag, old.modified
    return new


def _read(request: Request, body: bytes, head: Summary, recipe: Recipe) -> Document | Miss:
    if request.role >= Role.SITEMAP and not _HTML_START.match(body) and (listing := parse_listing(body, request.url)):
        summary = Summary(head.status, listing.urls, problem=listing.problem)
        return Document(_LISTING_FORMS[listing.kind], summary.pack(), weight=len(body))
    if request.role is Role.SITEMAP and not is_html(body, head.content_type):
        return Miss(Verdict.FAILED, "it is named as a sitemap, but is none", "type")
    if not is_page(head.content_type) or (not head.content_type and b"\0" in body[:1024]):
        return wrong_type(head.content_type)
    return _read_page(request.url, body, head, recipe)


def _read_page(url: str, body: bytes, head: Summary, recipe: Recipe) -> Document:
    page = parse_page(body, head.content_type, url, anchors=recipe.anchors, follow=recipe.follow)
    links = page.links
    directives = links.directives | _header_directives(head.headers) if recipe.obey else set()
    summary = Summary(
        head.status,
        links.urls,
        links.anchors,
        headers=head.headers,
        content_type=head.content_type,
        title=page.title,
        text=page.text.encode(),
        follow=recipe.follow,
        obeyed=recipe.obey,
    )
    nofollow = set(links.urls) if "nofollow" in directives else links.nofollow if recipe.obey else set()
    _choose_links(summary, links, nofollow)
    form = Form.UNINDEXED if "noindex" in directives else Form.PAGE
    return Document(form, summary.pack(), compress(body), len(body), summary.digest)


def _choose_links(summary: Summary, links: Links, nofollow: set[str]) -> None:
    unchosen = set() if links.chosen is None else set(links.urls) - links.chosen
    if barred := unchosen | nofollow:
        summary.followed = [url for url in links.urls if url not in barred]
    counts = {
        "follow": len(unchosen),
        "nofollow": len(nofollow - unchosen),
        "unparsable": links.unparsable,
        "too_many_links": links.surplus,
    }
    summary.skipped = {reason: count for reason, count in counts.items() if count}


def _header_directives(headers: str) -> set[str]:
    values = _ROBOTS_HEADER.findall(headers) if "x-robots-tag" in headers.lower() else ()
    return {
        word for value in values if not _OTHER_AGENT.match(value) for word in directives_in(value.replace(":", " "))
    }
