"""What an element's tag, role, id and classes say that it is."""

import re
from enum import IntFlag, auto
from functools import lru_cache


class Part(IntFlag):
    NAVIGATION = auto()
    HEADER = auto()
    FOOTER = auto()
    SIDEBAR = auto()
    OVERLAY = auto()
    COMMENTS = auto()
    RELATED = auto()
    SHARING = auto()
    PROMOTION = auto()
    BYLINE = auto()
    CONTROL = auto()
    UNSEEN = auto()
    CAPTION = auto()
    CARD = auto()
    MAIN = auto()
    ARTICLE = auto()
    BODY_TEXT = auto()


NEVER_CONTENT = Part.NAVIGATION | Part.FOOTER | Part.SIDEBAR | Part.OVERLAY | Part.HEADER
AROUND_CONTENT = ~(Part.CAPTION | Part.CARD | Part.MAIN | Part.ARTICLE | Part.BODY_TEXT)

_TAGS = {
    Part.NAVIGATION: "nav menu",
    Part.HEADER: "header",
    Part.FOOTER: "footer",
    Part.SIDEBAR: "aside",
    Part.OVERLAY: "dialog",
    Part.CONTROL: "button select label textarea",
    Part.CAPTION: "figcaption",
    Part.MAIN: "main",
    Part.ARTICLE: "article",
}
_ROLES = {
    Part.NAVIGATION: "navigation menu menubar search",
    Part.HEADER: "banner",
    Part.FOOTER: "contentinfo",
    Part.SIDEBAR: "complementary",
    Part.OVERLAY: "dialog alertdialog tooltip",
    Part.MAIN: "main",
    Part.ARTICLE: "article",
}
_WORDS = {
    Part.NAVIGATION: r"\w*nav(?:bar|igation|header|list)?|(?:main|sub|top|side|mega)?menus?|\w*breadcrumbs?|pagination"
    r"|pager|toc|table of contents?|skip links?|toolbar",
    Part.HEADER: r"masthead|topbar|top bar|(?:site|global|main) header|^header$|announcement",
    Part.FOOTER: r"\w*footer|copyright|colophon|disclaimers?|disclosures?|legal",
    Part.SIDEBAR: r"\w*sidebar|side bar|aside|rail|widget area",
    Part.OVERLAY: r"cookies?|consent|gdpr|onetrust|modal|popup|popover|drawer|offcanvas|lightbox|tooltip|minicart",
    Part.COMMENTS: r"comments?|commentlist|respond|disqus|reviews",
    Part.RELATED: r"related\w*|recommend\w*|similar|popular|trending|recent|latest|read (?:more|next)"
    r"|more (?:posts|stories|articles|from)|also|upsells?|recirc\w*|nocontent",
    Part.SHARING: r"shar(?:e|ing)\w*|socials?|follow|addtoany|reactions?",
    Part.PROMOTION: r"newsletter|subscri\w+|signup|sign up|promo|cta|ads?|advert\w*|sponsor\w*|banner|optin|login",
    Part.BYLINE: r"author|byline|bio|meta(?! field)|tags|signature|avatar|user ?(?:info|details)",
    Part.CONTROL: r"btn|button|filters?|facets?|sort|dropdown|search|form",
    Part.UNSEEN: r"sr only|visually ?hidden|screen reader\w*|^hidden$|^d none$|invisible",
    Part.CAPTION: r"caption|credits?",
    Part.CARD: r"cards?|teaser|tile|carousel|slider|swiper|testimonials?",
    Part.BODY_TEXT: r"(?:entry|post|article|blog|story|main|page|message) ?(?:content|body|text)|prose"
    r"|rich ?text|markdown|wysiwyg|description",
}
_NAMED = {part: re.compile(rf"\b(?:{words})\b") for part, words in _WORDS.items()}
_BY_TAG = {tag: int(part) for part, tags in _TAGS.items() for tag in tags.split()}
_BY_ROLE = {role: int(part) for part, roles in _ROLES.items() for role in roles.split()}
_TITLED = frozenset({"section", "dt", "h1", "h2", "h3", "h4", "h5", "h6"})
_DESCRIBES_SOMETHING_ELSE = re.compile(r"(?:has|no|with|without|is|tag|category|topic)[-_A-Z]|.*[:\[]")


def declared(tag: str | None, role: str | None) -> int:
    """The `Part`s that HTML itself gives an element."""
    return _BY_TAG.get(tag or "", 0) | _BY_ROLE.get(role or "", 0)


def named(tag: str, id: str | None, classes: str | None) -> int:
    """The `Part`s that an element's id and classes suggest. A section's id is its title, such as "cookies"."""
    is_title = not id or tag in _TITLED or id.count("-") > 2 or "." in id
    return _parts_of_names(classes or "") | (0 if is_title else _parts_of_names(id or ""))


@lru_cache(maxsize=20_000)
def _parts_of_names(names: str) -> int:
    parts = 0
    for name in names[:500].split():
        parts |= _parts_of_name(name)
    return parts


@lru_cache(maxsize=20_000)
def _parts_of_name(name: str) -> int:
    if _DESCRIBES_SOMETHING_ELSE.match(name):
        return 0
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_\d]+", " ", name).lower().strip()
    return sum(int(part) for part, pattern in _NAMED.items() if pattern.search(words))
