"""A seed's secrets. The crawl knows its URLs with `${NAME}` in them, and only the request itself has the value."""

import html
import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote, quote_plus, unquote

from crawler.fetching.fetcher import Answer
from crawler.web.cookies_txt import Cookie

_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{16,}")
_SHORTEST_PASSWORD = 6


def revealed(url: str, secrets: Mapping[str, str]) -> str:
    for name, value in secrets.items():
        url = url.replace(name, value).replace(quote(name, safe="$"), value)
    return url


def hidden(answer: Answer, secrets: Mapping[str, str]) -> Answer:
    """Servers repeat a key in their links, redirects and messages."""
    headers, body = answer.headers, answer.body
    for name, value in secrets.items():
        for spelling in _spellings(value):
            headers = [(header, text.replace(spelling, name)) for header, text in headers]
            body = body.replace(spelling.encode(), name.encode())
    return Answer(answer.status, headers, body)


def without_session(answer: Answer, password: str, cookies: Iterable[Cookie]) -> Answer:
    """A page may print its visitor's cookies or password. What could be an ordinary word or number is left."""
    values = [cookie.value for cookie in cookies if _TOKEN.fullmatch(cookie.value)]
    if len(password) >= _SHORTEST_PASSWORD and not (password.isalpha() or password.isdecimal()):
        values.append(password)
    for value in values:
        answer = hidden(answer, {"***": value})
    return answer


def _spellings(value: str) -> list[str]:
    plain = unquote(value)
    escaped = {quote(plain, safe=""), quote(plain), quote_plus(plain), html.escape(plain), plain.replace("/", "\\/")}
    return sorted({value, plain, *escaped}, key=len, reverse=True)
