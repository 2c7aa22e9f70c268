"""The pages that no pattern knows, though their URLs are like those of the pages that gave rows."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from operators.dipre.pages.store import PageRegister
from operators.dipre.relation import Miss, folder_of, kind_of, site_of

_REASON = "its URL is like those of pages that gave rows, but it is laid out differently"


def unread_pages(store: PageRegister, paying: Collection[str], explained: Collection[str]) -> Iterator[Miss]:
    """Only where most of the pages with such a URL gave rows."""
    by_kind = defaultdict(list)
    for url in paying:
        by_kind[kind_of(url)].append(url)
    for kind, urls in by_kind.items():
        alike = store.sample(kind, 2 * len(urls) + 1)
        if 2 < len(urls) < len(alike) <= 2 * len(urls):
            forms = set(map(_form, urls))
            unread = (page.url for page in alike if page.url not in paying and page.url not in explained)
            yield from (Miss(url, None, _REASON) for url in unread if _form(url) in forms)


def _form(url: str) -> str:
    """Within a folder, any name but that of its index is like any other. At the top, only numbers may differ."""
    folder = folder_of(url.removesuffix("index.html").removesuffix("/"))
    is_index = url.endswith(("/", "/index.html", "/index.htm", "/index.php"))
    return re.sub(r"\d+", "0", url if folder in (site_of(url), "") else f"{folder}{is_index}")
