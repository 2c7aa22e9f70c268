"""The links of a parsed page, and what the page asks of crawlers."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from operator import countOf

from selectolax.lexbor import LexborHTMLParser, LexborNode

from crawler.parsing.document import MAX_LINKS, Source
from crawler.parsing.document import Links as Links
from crawler.web.urls import resolve

MAX_ANCHOR = 1_000

_LONGEST_CACHED = 300
_CACHED_IN_A_FOLDER = 2_000
_UNPARSABLE = ""
_PLAIN_PATH = re.compile(r"((?:\.\./)*+)((?:[\w-][\w.-]*+/?)++)", re.ASCII)
_REFRESH = re.compile(r"""\s*[\d.]+\s*[;,\s]\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.+))""", re.IGNORECASE | re.DOTALL)


@dataclass(slots=True)
class PageLinks(Links):
    directives: set[str] = field(default_factory=set)


def resolve_links(source: Source, hrefs: list[str], anchors: list[str] | None) -> Links:
    targets = _resolve_all(source.url, hrefs[:MAX_LINKS])
    texts = anchors if anchors and source.wanted.anchors else [""] * len(hrefs)
    pairs = dict.fromkeys(zip(map(targets.get, hrefs), texts, strict=True))
    kept = [(url, text) for url, text in pairs if url and url != source.url]
    return Links([url for url, _ in kept], [text for _, text in kept] if source.wanted.anchors else None)


def find_links(tree: LexborHTMLParser, url: str, anchors: bool, follow: str | None) -> PageLinks:
    links = PageLinks()
    base, refreshes = _read_head(tree, url, links)
    nodes = tree.css("a[href],area[href],frame[src],iframe[src]")
    links.surplus = max(0, len(nodes) - MAX_LINKS)
    del nodes[MAX_LINKS:]
    hrefs = _hrefs(nodes) + refreshes
    targets = _resolve_all(base, hrefs)
    links.unparsable = countOf(targets.values(), _UNPARSABLE)
    if anchors:
        texts = [*map(_anchor, nodes), *[""] * len(refreshes)]
        pairs = dict.fromkeys(zip(map(targets.get, hrefs), texts, strict=True))
        links.urls = [target for target, _ in pairs if target and target != url]
        links.anchors = [text for target, text in pairs if target and target != url]
    else:
        links.urls = [target for target in dict.fromkeys(targets.values()) if target and target != url]
    if b"nofollow" in tree.raw_html.lower():
        marked = Counter(map(targets.get, _hrefs(tree.css("a[rel*=nofollow i][href]"))))
        every = Counter(map(targets.get, hrefs))
        links.nofollow = {target for target, count in marked.items() if target and count >= every[target]} - {url}
    if follow:
        inside = _hrefs([link for match in tree.css(follow) for link in match.css("a[href],area[href]")])
        links.chosen = {target for href in inside + refreshes if (target := targets.get(href))}
    return links


def directives_in(value: str) -> set[str]:
    """The words of a robots meta tag or header, with "none" spelled out."""
    words = set(re.split(r"[\s,;]+", value.lower()))
    return words | {"noindex", "nofollow"} if "none" in words else words


def _read_head(tree: LexborHTMLParser, url: str, links: PageLinks) -> tuple[str, list[str]]:
    """The base URL and the targets of meta refreshes. Directives go into `links`."""
    base, refreshes = None, []
    for node in tree.css("base,meta"):
        attributes = node.attributes
        content = attributes.get("content") or ""
        if base is None and (href := attributes.get("href")) and node.tag == "base":
            base = _resolve(url, href)
        elif (attributes.get("name") or "").lower() in ("robots", "flow"):
            links.directives |= directives_in(content)
        elif (attributes.get("http-equiv") or "").lower() == "refresh" and (match := _REFRESH.match(content)):
            refreshes.append(match[1] or match[2] or match[3] or "")
    return base or url, refreshes


def _hrefs(nodes: list[LexborNode]) -> list[str]:
    return [((attrs := node.attrs).sget("href") or attrs.sget("src")).partition("#")[0] for node in nodes]


def _anchor(node: LexborNode) -> str:
    words = node.text().split()
    if not words and (image := node.css_first("[alt]")):
        words = (image.attrs.get("alt") or "").split()
    return " ".join(words)[:MAX_ANCHOR]


def _resolve_all(base: str, hrefs: list[str]) -> dict[str, str | None]:
    """Pages in one folder share most of their links."""
    folder = _resolve(base, ".")
    known = _known_in(folder)
    if len(known) > _CACHED_IN_A_FOLDER:
        known.clear()
    targets = dict(zip(hrefs, map(known.get, hrefs), strict=True))
    for href in [href for href, target in targets.items() if not target]:
        # Only an empty link or a bare query depends on more than the folder.
        if folder and 0 < len(href) < _LONGEST_CACHED and href[0] > " " and href[0] != "?" and href[-1] != ":":
            targets[href] = known[href] = _resolve_in(folder, href)
        else:
            targets[href] = _resolve(base, href)
    return targets


@lru_cache(maxsize=64)
def _known_in(folder: str | None) -> dict[str, str | None]:
    return {}


def _resolve(base: str, href: str) -> str | None:
    try:
        return resolve(base, href)
    except ValueError:
        return _UNPARSABLE


def _resolve_in(folder: str, href: str) -> str | None:
    """The URL parser is needed only for what is not a plain relative path."""
    if plain := _PLAIN_PATH.fullmatch(href):
        ups = min(plain[1].count("/"), folder.count("/") - 3)
        return f"{folder.rsplit('/', ups + 1)[0]}/{plain[2]}"
    return _resolve_absolute(href) if href.startswith(("http://", "https://")) else _resolve(folder, href)


@lru_cache(maxsize=10_000)
def _resolve_absolute(url: str) -> str | None:
    return _resolve(url, url)
