"""Documents that list URLs: sitemaps in XML or text, sitemap indexes, and RSS and Atom feeds."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal
from xml.parsers import expat

from crawler.parsing.document import Document, Links, Source
from crawler.web.urls import resolve

MAX_BYTES = 64 * 1024 * 1024
"""After decompression. The sitemap protocol allows 50 MiB."""
MAX_URLS = 200_000
"""The sitemap protocol allows 50,000."""
MAX_DEPTH = 200

Kind = Literal["sitemap", "index", "feed"]

_KINDS: dict[str, Kind] = {"urlset": "sitemap", "sitemapindex": "index", "rss": "feed", "rdf": "feed", "feed": "feed"}
_ENTRIES = {"url", "sitemap", "item", "entry"}
_PROLOG = re.compile(r"(?:\s+|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>)*+", re.DOTALL)
_ROOT = re.compile(r"<([\w.-]+:)?([\w.-]+)")
_STRAY = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)", re.DOTALL)
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]+")
_URL_LINE = re.compile(r"^[ \t]*(https?://[^\r\n]*)", re.IGNORECASE | re.MULTILINE)
_WEB = ("http://", "https://")


@dataclass(frozen=True)
class Listing:
    kind: Kind
    urls: list[str]
    """Absolute and distinct, in the order given. Those of an index are further listings."""
    problem: str | None = None
    """Why the listing was read only in part."""


def parse(source: Source) -> Document:
    listing = parse_listing(source.body, source.url)
    return Document(links=Links(listing.urls), listing=listing.kind, problem=listing.problem) if listing else Document()


def parse_listing(body: bytes, url: str) -> Listing | None:
    """The URLs that the document at `url` lists, or None if it is no listing."""
    from flow import decode

    data, problem = _unpacked(body)
    text = (decode(data).unicode_markup or "") if data else ""
    listing = _from_xml(text, url) or _from_lines(text, url, whole=problem is None)
    return Listing(listing.kind, listing.urls, problem) if listing and problem else listing


def _unpacked(body: bytes) -> tuple[bytes, str | None]:
    """A server may gzip a .gz file again, so two layers are taken off."""
    problem = None
    for _ in range(2):
        if body.startswith(b"\x1f\x8b"):
            stream, plain = gzip.GzipFile(fileobj=io.BytesIO(body)), io.BytesIO()
            try:
                while plain.tell() <= MAX_BYTES and (chunk := stream.read1(65_536)):
                    plain.write(chunk)
            except (OSError, EOFError, zlib.error):
                problem = "its gzip stream is damaged or cut off"
            body = plain.getvalue()
    if len(body) > MAX_BYTES:
        return body[:MAX_BYTES], f"it is larger than {MAX_BYTES >> 20} MiB"
    return body, problem


def _from_lines(text: str, url: str, whole: bool) -> Listing | None:
    first = [line.strip().lower() for line in text[:10_000].splitlines() if line.strip() and not line.startswith("#")]
    if sum(line.startswith(_WEB) for line in first) * 2 <= len(first):
        return None
    lines = text.replace("\r", "\n")
    end = len(lines) if whole else lines.rfind("\n")
    return _listing("sitemap", (line[1] for line in _URL_LINE.finditer(lines, 0, end)), url)


def _from_xml(text: str, url: str) -> Listing | None:
    """The parser starts at the root element. It never sees a DTD, so there is no entity to expand or fetch."""
    prolog = _PROLOG.match(text)
    root = _ROOT.match(text, prolog.end() if prolog else 0)
    if root is None or (kind := _KINDS.get(root[2].lower())) is None:
        return None
    reader = _Reader(prefix=root[1] if root[1] and root[2].lower() != "rdf" else "")
    problem = reader.read(_mended(text[root.start() :]))
    if root[2].lower() == "rdf" and not reader.links:
        return None
    return _listing(kind, reader.links, url, problem)


def _mended(xml: str) -> str:
    """Sitemaps are often printed from templates that leave "&" bare."""
    return _STRAY.sub(lambda found: "&amp;" if found[0] == "&" else found[0], _CONTROL.sub("", xml))


def _listing(kind: Kind, links: Iterable[str], base: str, problem: str | None = None) -> Listing:
    urls: dict[str, None] = {}
    for number, link in enumerate(links):
        if number == MAX_URLS:
            problem = f"it lists more than {MAX_URLS:,} URLs"
            break
        try:
            if url := resolve(base, link.strip()):
                urls[url] = None
        except ValueError:
            problem = problem or f"it lists {link.strip()[:100]!r}, which is no URL"
    return Listing(kind, list(urls), problem)


def _is_own_link(attributes: dict[str, str]) -> bool:
    return bool(attributes.get("href")) and attributes.get("rel", "alternate") == "alternate"


class _Enough(Exception):
    """A limit was reached; the message says which."""


@dataclass
class _Entry:
    depth: int
    links: list[str] = field(default_factory=list)
    fallback: str = ""


class _Reader:
    """Collects each entry's own link, and not those of its images, enclosures or translations."""

    def __init__(self, prefix: str) -> None:
        self.links: list[str] = []
        self._prefix = prefix
        self._depth = 0
        self._entry: _Entry | None = None
        self._text: list[str] = []

    def read(self, xml: str) -> str | None:
        """Returns the reason if the document could not be read to its end."""
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._open
        parser.EndElementHandler = self._close
        parser.CharacterDataHandler = self._text.append
        try:
            parser.Parse(xml, True)
        except _Enough as limit:
            return str(limit)
        except expat.ExpatError as error:
            # Caches append their own remarks after the root element.
            return f"its XML is broken or cut off ({expat.ErrorString(error.code)})" if self._depth else None
        return None

    def _open(self, name: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise _Enough(f"its elements are nested more than {MAX_DEPTH} deep")
        self._text.clear()
        name = name.removeprefix(self._prefix)
        if self._entry is None:
            if name in _ENTRIES and (self._depth == 2 or name == "item"):
                self._entry = _Entry(self._depth)
        elif self._depth == self._entry.depth + 1 and name == "link" and _is_own_link(attributes):
            self._entry.links.append(attributes["href"])

    def _close(self, name: str) -> None:
        self._depth -= 1
        if (entry := self._entry) is None:
            return
        name, text = name.removeprefix(self._prefix), "".join(self._text).strip()
        self._text.clear()
        if self._depth < entry.depth:
            self._finish(entry, bare=text)
        elif self._depth == entry.depth and text:
            if name in ("loc", "link"):
                entry.links.append(text)
            elif name == "guid":
                entry.fallback = text

    def _finish(self, entry: _Entry, bare: str) -> None:
        """Some indexes leave out `loc`, and some feeds give an item's URL only as its `guid`."""
        self._entry = None
        self.links += entry.links[:1] or [text for text in (entry.fallback, bare) if text.startswith(_WEB)][:1]
        if len(self.links) > MAX_URLS:
            raise _Enough(f"it lists more than {MAX_URLS:,} URLs")
