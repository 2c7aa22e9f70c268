"""Links as a body spells them, made absolute. Pages in one folder share most of theirs, so results are kept."""

import re
from functools import lru_cache
from operator import countOf

from crawler.parsing.document import MAX_LINKS, Links
from crawler.web.urls import resolve

MAX_ANCHOR = 1_000

_UNPARSABLE = ""
_LONGEST_KEPT = 300
_KEPT_IN_A_FOLDER = 2_000
_PLAIN_PATH = re.compile(r"((?:\.\./)*+)((?:[\w-][\w.-]*+/?)++)", re.ASCII)

Targets = dict[str, str | None]
"""For each link its URL; None if that is not http or https; or "" if it is no URL at all."""


def resolve_links(url: str, base: str, hrefs: list[str], anchors: list[str] | None) -> tuple[Links, Targets]:
    """The links of the page at `url`. `anchors` has one text for each of `hrefs`."""
    distinct = list(dict.fromkeys(hrefs))
    targets = targets_of(base, distinct[:MAX_LINKS])
    links = Links(unparsable=countOf(targets.values(), _UNPARSABLE), surplus=len(distinct) - len(targets))
    if anchors is None:
        links.urls = [target for target in dict.fromkeys(targets.values()) if target and target != url]
    else:
        pairs = dict.fromkeys(zip(map(targets.get, hrefs), [text[:MAX_ANCHOR] for text in anchors], strict=True))
        links.urls = [target for target, _ in pairs if target and target != url]
        links.anchors = [text for target, text in pairs if target and target != url]
    return links, targets


def targets_of(base: str, hrefs: list[str]) -> Targets:
    path = base.partition("?")[0]
    folder, known = _folder(path[: path.rfind("/") + 1])
    if len(known) > _KEPT_IN_A_FOLDER:
        known.clear()
    targets = dict(zip(hrefs, map(known.get, hrefs), strict=True))
    for href in [href for href, target in targets.items() if not target]:
        # Only an empty link or a bare query depends on more than the folder, also after "http:".
        if folder and 0 < len(href) < _LONGEST_KEPT and href[0] > " " and href[0] not in "?#" and not _is_bare(href):
            targets[href] = known[href] = _resolve_in(folder, href)
        else:
            targets[href] = _resolve(base, href)
    return targets


def _is_bare(href: str) -> bool:
    """Whether it has a scheme and no host."""
    return ":" in href and "://" not in href[:8]


@lru_cache(maxsize=64)
def _folder(url: str) -> tuple[str | None, Targets]:
    return _resolve(url, "."), {}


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
