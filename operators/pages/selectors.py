"""Fields picked from a page with CSS selectors. This runs in the workers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urljoin

from ada_url import join_url
from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from crawler.parsing.page import check_nesting, parse_page

_FIELD = re.compile(r"""(.*?)(?:::text|::attr\(\s*["']?([^\s"')]+)["']?\s*\))?\s*""", re.DOTALL)
_LINKS = frozenset({"href", "src", "action", "poster", "data-src", "data-href"})

Row = tuple[str | None, ...]


@dataclass(frozen=True)
class Field:
    selector: str
    """Empty for the row's own element."""
    attribute: str | None

    @classmethod
    def parse(cls, written: str) -> "Field":
        """Raises ValueError."""
        match = _FIELD.fullmatch(written)
        assert match
        if not written.strip() or match[1].strip():
            check_selector(match[1])
        return cls(match[1].strip(), match[2] and match[2].lower())


@dataclass(frozen=True)
class Task:
    rows: str | None
    fields: Sequence[Field]
    pages: Sequence[tuple[str | None, str | None]]
    """Each page's URL and HTML."""


def check_selector(selector: str) -> None:
    if selector.lstrip().startswith(("/", "./")):
        raise ValueError(f'"{selector}" looks like XPath; write a CSS selector, such as "div.price"')
    if "::" in re.sub(r"\[.*?]", "", selector):
        raise ValueError(f'in "{selector}", "::" may only end a field, as ::attr(name) or ::text')
    try:
        LexborHTMLParser("<p>").css(selector)
    except SelectolaxError:
        hint = '; to match text, write :lexbor-contains("…")' if ":contains" in selector else ""
        raise ValueError(f'"{selector}" is not a CSS selector{hint}') from None


def pick(task: Task) -> list[list[Row] | str]:
    """For each page its rows, or why it has none."""
    results: list[list[Row] | str] = []
    for url, html in task.pages:
        try:
            results.append(_rows(task, url or "", html) if html else [])
        except (ValueError, SelectolaxError) as error:
            results.append(str(error))
    return results


def _rows(task: Task, url: str, html: str) -> list[Row]:
    check_nesting(markup := html.encode())
    tree = LexborHTMLParser(markup)
    if base := tree.css_first("base[href]"):
        url = _absolute(url, base.attrs.get("href") or "")
    elements = tree.css(task.rows or ":root")
    return [tuple(_value(element, field, url) for field in task.fields) for element in elements]


def _value(element: LexborNode, field: Field, base: str) -> str | None:
    matches = element.css(field.selector) if field.selector else [element]
    # selectolax counts the element itself, so in a row that is a div, "div" would give the whole row.
    inside = [match for match in matches[:2] if match.mem_id != element.mem_id] or matches
    if not inside:
        return None
    if field.attribute is None:
        return _text(inside[0])
    attributes = inside[0].attributes
    if field.attribute not in attributes:
        return None
    value = (attributes[field.attribute] or "").strip()
    return _absolute(base, value) if field.attribute in _LINKS else value


def _text(node: LexborNode) -> str:
    """What a reader sees, on one line. A script or style that is asked for by name gives its source."""
    if node.tag in ("script", "style"):
        return node.text().strip()
    if next(node.iter(), None) is None:
        return " ".join(node.text().split())
    markup = f"<body>{node.inner_html}".encode()
    return parse_page(markup, "text/html; charset=utf-8", "", links=False).text.replace("\n", " ")


def _absolute(base: str, link: str) -> str:
    """A page from a folder has a path for its URL, and so do its links. One that cannot be parsed stays as it is."""
    try:
        return join_url(base, link) if "://" in base else urljoin(base, link)
    except ValueError:
        return link
