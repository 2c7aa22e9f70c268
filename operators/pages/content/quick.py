"""The quick method: a page trimmed by what its markup says of each part."""

import re

from selectolax.lexbor import LexborNode

from crawler.parsing.html import parse_html, visible_text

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


def quick_text(html: str) -> str:
    """Raises ValueError for a page that is past the parser's limits."""
    body = parse_html(html).body
    return visible_text(trim(body)) if body else ""


def trim(body: LexborNode) -> LexborNode:
    """Names mislead, as in a wrapper of class "has-sidebar", so whatever holds most of the text stays."""
    main = body.css(_MAIN)
    root = main[0] if len(main) == 1 else body
    half = len(root.text()) / 2
    named = [node for node in root.css(_NAMED) if _NAME.search(f"{node.id} {node.attrs.get('class')}")][:_MOST_NAMED]
    for node in root.css(_LANDMARKS) + [node for node in named if len(node.text()) < half]:
        if node != root:
            node.decompose(recursive=False)
    return root
