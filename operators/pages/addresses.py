"""A page's links, made absolute."""

from urllib.parse import urljoin

from ada_url import join_url
from selectolax.lexbor import LexborHTMLParser


def base_of(tree: LexborHTMLParser, url: str) -> str:
    base = tree.css_first("base[href]")
    return absolute(url, base.attrs.get("href") or "") if base else url


def absolute(base: str, link: str) -> str:
    """A page from a folder has a path for its URL, and so do its links. One that cannot be parsed stays as it is."""
    try:
        return join_url(base, link) if "://" in base else urljoin(base, link)
    except ValueError:
        return link
