"""The spec that `flow init` writes. Its comments are the options' own descriptions."""

import json
import textwrap
from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from flow.reference.options import entries
from flow.reference.schema import summary
from flow.spec.settings import Settings
from flow.spec.types import load_operator

_WIDTH = 100
_HEADER = """\
# Run this with `flow run {file}`. Ctrl-C stops it, and the same command resumes it.
# `flow check {file}` finds mistakes, and `flow operators` lists the types and their options.
# Paths are relative to this file. A line that starts with "#" does nothing until the "#" is removed."""


def starter_spec(file: str, urls: Sequence[str]) -> str:
    """A crawl of these URLs, which writes the pages and their commonest words."""
    crawl = {"seeds": list(urls), "max_pages": 50, "delay": "1s"}
    pages = {"path": "out/pages.csv", "columns": ["url", "title", "text"]}
    tables = [
        _HEADER.format(file=file),
        f"[flow]\n{_options(Settings, {}, {'dashboard': '127.0.0.1:8080'})}",
        _operator("web", "crawl", None, crawl, {"scope": "prefix", "exclude": ["/login"], "revisit": "6h"}),
        _operator("save_pages", "write", "web", pages, {}),
        _operator("words", "words", "web", {}, {}),
        _operator("counts", "count", "words", {"by": "word"}, {}),
        _operator("save_counts", "write", "counts", {"path": "out/words.csv"}, {}),
    ]
    return "\n\n".join(table.strip() for table in tables) + "\n"


def _operator(
    name: str, type_name: str, source: str | None, given: Mapping[str, object], offered: Mapping[str, object]
) -> str:
    kind = load_operator(type_name)
    wiring = f'[operators.{name}]\ntype = "{type_name}"\n' + (f'input = "{source}"\n' if source else "")
    return f"{_comment(summary(kind))}\n{wiring}{_options(kind.Options, given, offered)}"


def _options(model: type[BaseModel], given: Mapping[str, object], offered: Mapping[str, object]) -> str:
    descriptions = {entry.name: entry.description for entry in entries(model)}
    return "\n".join(
        f"{_comment(descriptions[name])}\n{'# ' * (name in offered)}{name} = {json.dumps(value, ensure_ascii=False)}"
        for name, value in {**given, **offered}.items()
    )


def _comment(text: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent="# ", subsequent_indent="# ")
