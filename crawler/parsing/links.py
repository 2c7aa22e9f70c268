"""Links as a body spells them, made absolute."""

from functools import lru_cache
from itertools import islice
from operator import countOf

from crawler.parsing.document import MAX_LINKS, Links
from crawler.web.urls import resolve

try:
    from crawler.parsing._join import join_plain
except ImportError:

    def join_plain(folder: str, hrefs: list[str], /) -> dict[str, str | None]:
        return dict.fromkeys(hrefs)


MAX_ANCHOR = 1_000

_UNPARSABLE = ""
_LONGEST_KEPT = 300

Targets = dict[str, str | None]
"""For each link its URL; None if that is not http or https; or "" if it is no URL at all."""


def resolve_links(url: str, base: str, hrefs: list[str], anchors: list[str] | None) -> tuple[Links, Targets]:
    """The links of the page at `url`. `anchors` has one text for each of `hrefs`."""
    links = Links()
    if len(hrefs) > MAX_LINKS and len(distinct := dict.fromkeys(hrefs)) > MAX_LINKS:
        targets = targets_of(base, list(islice(distinct, MAX_LINKS)))
        links.surplus = len(distinct) - MAX_LINKS
    else:
        targets = targets_of(base, hrefs)
    links.unparsable = countOf(targets.values(), _UNPARSABLE)
    if anchors is None:
        links.urls = [target for target in dict.fromkeys(targets.values()) if target and target != url]
    else:
        pairs = dict.fromkeys(zip(map(targets.get, hrefs), [text[:MAX_ANCHOR] for text in anchors], strict=True))
        links.urls = [target for target, _ in pairs if target and target != url]
        links.anchors = [text for target, text in pairs if target and target != url]
    return links, targets


def targets_of(base: str, hrefs: list[str]) -> Targets:
    path = base.partition("?")[0]
    folder = _resolve_shared(path[: path.rfind("/") + 1], ".")
    targets = join_plain(folder, hrefs) if folder else dict.fromkeys(hrefs)
    for href in [href for href, target in targets.items() if target is None]:
        if not href:
            targets[href] = base
        elif len(href) > _LONGEST_KEPT or not folder:
            targets[href] = _resolve(base, href)
        elif href.startswith(("http://", "https://", "mailto:", "javascript:")):
            targets[href] = _resolve_shared("about:blank", href)
        elif href[0] == "/":
            targets[href] = _resolve_shared(folder[: folder.index("/", len("https://"))], href)
        else:
            targets[href] = _resolve(base, href)
    return targets


def _resolve(base: str, href: str) -> str | None:
    try:
        return resolve(base, href)
    except ValueError:
        return _UNPARSABLE


_resolve_shared = lru_cache(maxsize=20_000)(_resolve)
"""For links that a site's pages have in common."""
