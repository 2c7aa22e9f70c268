"""A seed's secrets. The crawl knows its URLs with `${NAME}` in them, and only the request itself has the value."""

import html
import json
import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote, quote_plus, unquote, unquote_plus

from crawler.fetching.fetcher import Answer
from crawler.web.cookies_txt import Cookie

_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{16,}")
_NAMES_A_SESSION = re.compile(r"sess|sid|auth|token|[cx]srf|jwt|log(?:in|ged)|remember", re.IGNORECASE)
_ORDINARY = re.compile(r"[A-Za-z_]{1,12}|\d{1,6}")
_SHORTEST_PASSWORD = 6


def revealed(url: str, secrets: Mapping[str, str]) -> str:
    for name, value in secrets.items():
        url = url.replace(name, value).replace(quote(name, safe="$"), value)
    return url


def hidden(answer: Answer, secrets: Mapping[str, str]) -> Answer:
    """Servers repeat a key in their links, redirects and messages."""
    headers, body = answer.headers, answer.body
    for name, value in secrets.items():
        pattern = "|".join(map(re.escape, _spellings(value)))
        if _ORDINARY.fullmatch(value):  # the data may well have that word, as with the key "demo"
            pattern = rf"(?:(?<==)|(?<=/)(?=\w+/))(?:{pattern})(?![\w-])"
        headers = [(header, re.sub(pattern, name, text)) for header, text in headers]
        body = re.sub(pattern.encode(), name.encode(), body)
    return Answer(answer.status, headers, body)


def without_session(url: str, answer: Answer, passwords: Iterable[str], cookies: Iterable[Cookie]) -> Answer:
    """A page may print its visitor's cookies or password. What could be an ordinary word or number is left."""
    values = [cookie.value for cookie in cookies if _may_be_session(cookie, url, answer)]
    values += [one for one in passwords if len(one) >= _SHORTEST_PASSWORD and not (one.isalpha() or one.isdecimal())]
    for value in values:
        answer = hidden(answer, {"***": value})
    return answer


def _may_be_session(cookie: Cookie, url: str, answer: Answer) -> bool:
    """Cookies also remember a workspace or the item last seen, whose ids are data, and stand in URLs."""
    if not _TOKEN.fullmatch(cookie.value):
        return False
    return bool(_NAMES_A_SESSION.search(cookie.name)) or not (
        cookie.value in url or f"/{cookie.value}".encode() in answer.body
    )


def _spellings(value: str) -> list[str]:
    escaped = set()
    for plain in (unquote(value), unquote_plus(unquote(value))):  # a form's value is escaped twice
        escaped |= {plain, quote(plain, safe=""), quote(plain), quote_plus(plain), html.escape(plain)}
        escaped |= {plain.replace("/", "\\/"), json.dumps(plain)[1:-1]}
    return sorted({value, *escaped}, key=len, reverse=True)
