"""Secrets that a spec takes from the environment, and text with those secrets taken out.

Not every `${NAME}` is a secret: hiding `${SITE}` or `${TOPIC}` would spoil the results. One counts if its own name, or
the word before it, says so, if it is a URL's password, or if it is a long opaque value in a URL.
"""

import json
import logging
import re
from urllib.parse import quote, quote_plus

_SHORTEST = 4
"""A shorter value would be found in harmless text all the time."""

_SECRET_NAME = re.compile(
    r"(?<![a-z])(?:pass|pwd?|auth|sig|sid|dsn|pat|appid|bearer|hook)(?![a-z])"
    r"|key(?![a-z])|token|secret|passw|credential|signature|webhook|authorization",
    re.IGNORECASE,
)
_OPAQUE = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[A-Za-z0-9+_=]{20,}|[0-9a-fA-F-]{32,}")
_URL_PASSWORD = re.compile(r"(\b[a-zA-Z][a-zA-Z0-9+.-]{1,20}://[^\s/:@]*:)(?!\$\{\w+\}@)[^\s/]+@")

_placeholders: list[tuple[str, str]] = []
"""Each way in which a secret may be spelt, with its `${NAME}`. Longest first, as one may contain another."""


def note_variable(name: str, value: str, before: str) -> None:
    """Remember a variable's value if it is a secret. `before` is the option's name and the text that precedes it."""
    word = re.search(r"[\w-]*\W{0,2}$", before)
    is_password = re.search(r"://[^\s/:@]*:$", before)
    is_opaque = "://" in before and _OPAQUE.fullmatch(value)
    is_named = _SECRET_NAME.search(name) or (word and _SECRET_NAME.search(word[0]))
    if len(value) >= _SHORTEST and (is_named or is_password or is_opaque):
        # Browsers encode a query's spaces, quotes and angle brackets, and leave most other signs.
        spellings = {value, quote(value, safe=""), quote_plus(value), quote(value, safe="!$%&()*+,/:;=?@[\\]^`{|}")}
        # The body of a POST is kept within its URL, so a form's or JSON's spelling is escaped once more.
        spellings |= {
            quote(text, safe="${}") for text in (quote_plus(value), json.dumps(value, ensure_ascii=False)[1:-1])
        }
        known = {*_placeholders, *((spelling, f"${{{name}}}") for spelling in spellings)}
        _placeholders[:] = sorted(known, key=lambda pair: (-len(pair[0]), pair))


def secrets_in(text: str) -> dict[str, str]:
    """The secrets that stand in a text: for each `${NAME}`, its value as it is spelt there."""
    return {placeholder: spelling for spelling, placeholder in reversed(_placeholders) if spelling in text}


def hide_secrets(text: str) -> str:
    """The text with `${NAME}` in place of each secret, and `***` in place of any other password in a URL."""
    for spelling, placeholder in _placeholders:
        text = text.replace(spelling, placeholder)
    return _URL_PASSWORD.sub(r"\1***@", text) if "@" in text else text


def logger(name: str) -> logging.Logger:
    """A logger whose lines hold no secrets, whichever handler takes them."""
    log = logging.getLogger(name)
    log.addFilter(_hide_in_record)
    return log


def _hide_in_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = hide_secrets(record.getMessage()), None
    return True
