"""What a page asks of crawlers in its meta tags and headers: robots directives, and where to go next."""

import re
from collections.abc import Iterable

_WITH_VALUE = r"max-(?:snippet|image-preview|video-preview)|unavailable_after"
_VALUED = re.compile(rf"(?:{_WITH_VALUE})\s*[:=]\s*[^\s,;]*")
_AGENT = re.compile(r"(?:^|[,;])\s*([a-z][\w.-]*)\s*:")
_REFRESH = re.compile(r"""\s*[\d.]+\s*[;,\s]\s*(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.+))""", re.IGNORECASE | re.DOTALL)
_LINK = re.compile(r"""<([^<>]*)>((?:[^,"<]|"[^"]*")*)""")
_REL = re.compile(r""";\s*rel\s*=\s*(?:"([^"]*)|([^\s;]*))""", re.IGNORECASE)


def directives_in(value: str) -> set[str]:
    """The words of a robots meta tag, with "none" spelled out. Directives that take a value are left out."""
    words = set(re.findall(r"[^\s,;]+", _VALUED.sub("", value.lower())))
    return words | {"noindex", "nofollow"} if "none" in words else words


def header_directives(values: Iterable[str], agent: str) -> set[str]:
    """What X-Robots-Tag headers say to this crawler. Words after "name:" are only for the crawler of that name."""
    directives = set()
    for value in values:
        for_all, *named = _AGENT.split(_VALUED.sub("", value.lower()))
        for name, words in zip(["robots", *named[::2]], [for_all, *named[1::2]], strict=True):
            if name in ("robots", agent):
                directives |= directives_in(words)
    return directives


def refresh_target(value: str) -> str | None:
    """The link in a Refresh header or a meta refresh."""
    found = _REFRESH.match(value)
    return (found[1] or found[2] or found[3]) if found else None


def header_links(values: Iterable[str], relation: str) -> list[str]:
    """The links of Link headers (RFC 8288) that have this relation, such as "next"."""
    links = ((target, _REL.search(parameters)) for value in values for target, parameters in _LINK.findall(value))
    return [target for target, rel in links if rel and relation in (rel[1] or rel[2] or "").lower().split()]
