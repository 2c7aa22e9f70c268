"""A page's text without what its site repeats around it. This runs in the workers."""

import re

from selectolax.lexbor import LexborNode

from crawler.parsing.page import Unreadable, parse_page

_MAIN = "main,[role=main]"
_LANDMARKS = (
    "nav,aside,footer,header:not(article *,main *),"
    "[role=navigation],[role=banner],[role=contentinfo],[role=complementary],[role=search],[role=menu],[role=menubar]"
)
_NAMED = ":is(div,ul,ol,p,table,td,section,form):is([id],[class])"
_MOST_NAMED = 500
"""Each is measured, which on a page of nested ones would take quadratic time."""
_NAME = re.compile(
    r"""(?:\b|_) (?: [a-z]{0,12} (?:nav(?:bar|igation|header|list)? | footer | sidebar) | (?:main|sub|top|side)?menus?
                   | breadcrumbs? | masthead | banner | cookies?-(?:notice|consent) | pagination | (?:page|site)-header
                   | (?<![\w-])header(?![\w-]) ) (?:\b|_)""",
    re.IGNORECASE | re.VERBOSE,
)


def contents(pages: list[str]) -> list[str | None]:
    """For each page's HTML, its text; or None if its tags are nested too deeply."""
    return [_content(html) for html in pages]


def _content(html: str) -> str | None:
    try:
        return parse_page(html.encode(), "text/html; charset=utf-8", "", links=False, trim=_trim).text
    except Unreadable:
        return None


def _trim(body: LexborNode) -> LexborNode:
    """Names mislead, as in a wrapper of class "has-sidebar", so whatever holds most of the text stays."""
    main = body.css(_MAIN)
    root = main[0] if len(main) == 1 else body
    half = len(root.text()) / 2
    named = [node for node in root.css(_NAMED) if _NAME.search(f"{node.id} {node.attrs.get('class')}")][:_MOST_NAMED]
    for node in root.css(_LANDMARKS) + [node for node in named if len(node.text()) < half]:
        if node != root:
            node.decompose(recursive=False)
    return root
