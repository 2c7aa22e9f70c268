"""What a page of an API says by common convention: its rows, how many there are in all, and whether it has failed."""

import json
import re
from collections.abc import Iterator
from typing import Any

Path = tuple[str, ...]
Lists = dict[Path, list[Any]]

_DEEPEST = 4
_ERRORS = ("errors", "error", "error_message", "errorMessages")
_NO_ERROR = ("0", "false", "none", "null", "ok", "success")
_TOTAL = re.compile(r"total(?:_?(?:count|results|items|records|entries|elements|hits))?|count|numFound", re.IGNORECASE)
_HAS_MORE = re.compile(r"has_?(?:more|next(?:_?page)?)", re.IGNORECASE)


def lists_in(document: Any) -> Lists:
    """Each list that may hold the rows, by its path."""
    return {path: value for path, value in _parts(document) if isinstance(value, list)}


def main_list(lists: Lists) -> Path:
    """The list that holds the rows: the largest of records, or else the largest."""

    def rank(path: Path) -> tuple[bool, int]:
        return any(isinstance(row, dict | list) for row in lists[path][:1]), len(str(lists[path]))

    return max(lists, key=rank, default=())


def complaint(document: Any) -> str | None:
    """The error that an answer gives in place of rows. GraphQL and many others send that with the status 200."""
    if not isinstance(document, dict):
        return None
    errors = [document[key] for key in _ERRORS if _is_error(document.get(key))]
    has_failed = document.get("ok") is False or document.get("success") is False or document.get("status") == "error"
    if not (errors or has_failed) or any(lists_in(document).values()):
        return None
    return json.dumps(errors[0] if errors else document, ensure_ascii=False)[:200]


def promises_more(document: Any, seen: int) -> bool:
    """Whether a page says that the list goes on after so many rows."""
    for path, value in _parts(document):
        name = path[-2] if path[-2:] == ("total", "value") else "".join(path[-1:])
        if (value is True and _HAS_MORE.fullmatch(name)) or (
            type(value) is int and value > seen and _TOTAL.fullmatch(name)
        ):
            return True
    return False


def _is_error(value: Any) -> bool:
    is_fine = str(value.get("code") if isinstance(value, dict) and "code" in value else value).lower() in _NO_ERROR
    return bool(value) and not is_fine


def _parts(document: Any) -> Iterator[tuple[Path, Any]]:
    """The values outside any list, but for the errors."""
    pending: list[tuple[Path, Any]] = [((), document)]
    for path, value in pending:
        yield path, value
        if isinstance(value, dict) and len(path) < _DEEPEST:
            pending += [((*path, key), item) for key, item in value.items() if path or key not in _ERRORS]
