"""Patterns as rows, and back. The `rule` column holds a pattern exactly; the others are for reading."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import polars as pl
from pydantic import BaseModel, Field

import flow
from operators.dipre.classic import TextPattern
from operators.dipre.layouts import Layout
from operators.dipre.options import read_file
from operators.dipre.relation import Accepted, Pattern
from operators.dipre.templates import reader

PATTERNS = pl.Schema(
    dict.fromkeys(["url_prefix", "order", "prefix", "middle", "suffix"], pl.String())
    | {"support": pl.Int64(), "confidence": pl.Float64(), "iteration": pl.Int64(), "rule": pl.String()}
)


class _Rule(BaseModel, defer_build=True):
    format: Literal[1]
    fields: tuple[str, ...] = Field(min_length=2)
    pattern: Layout | TextPattern


def pattern_rows(patterns: Sequence[Accepted], fields: Sequence[str]) -> pl.DataFrame:
    rows = []
    for accepted in patterns:
        order, prefix, middles, suffix = accepted.pattern.wording()
        middle = middles[0] + "".join(
            f"{{{fields[field]}}}{gap}" for field, gap in zip(order[1:], middles[1:], strict=False)
        )
        words = accepted.pattern.url_prefix, ", ".join(fields[field] for field in order), prefix, middle, suffix
        figures = accepted.support, round(accepted.confidence, 3), accepted.iteration
        rows.append((*words, *figures, _rule(accepted.pattern, fields)))
    return pl.DataFrame(rows, PATTERNS, orient="row").sort("iteration", "url_prefix", "rule")


def spell_out(pattern: Pattern, fields: Sequence[str]) -> str:
    """The pattern on one line, with each field's name in braces."""
    order, prefix, middles, suffix = pattern.wording()
    return prefix + "".join(f"{{{fields[field]}}}{gap}" for field, gap in zip(order, [*middles, suffix], strict=True))


def _rule(pattern: Pattern, fields: Sequence[str]) -> str:
    assert isinstance(pattern, Layout | TextPattern)
    rule = _Rule(format=1, fields=tuple(fields), pattern=pattern)
    return json.dumps(rule.model_dump(mode="json", exclude={"pattern": {"url_prefix"}}), separators=(",", ":"))


def read_patterns(path: Path, plan: flow.Plan) -> tuple[tuple[str, ...], list[Accepted]]:
    """The fields and patterns in a file. Its `url_prefix` and `confidence` may have been edited."""
    table = read_file(path, "patterns", plan)
    if "rule" not in table.columns or table.is_empty():
        plan.refuse(
            f"{path.name} holds no patterns; write the `learned` output of a dipre to it, with its `rule`", "patterns"
        )
    kinds, patterns = set(), []
    for number, row in enumerate(table.iter_rows(named=True), 1):
        try:
            rule = _parse(row["rule"] or "", row.get("url_prefix") or "")
            confidence = float((row.get("confidence") or "1").replace(",", "."))
            patterns.append(Accepted(rule.pattern, int(row.get("support") or 0), confidence, 1))
        except (ValueError, LookupError, TypeError):
            plan.refuse(
                f"pattern {number} in {path.name} is not as this version of flow writes it; save it anew", "patterns"
            )
        kinds.add((rule.fields, type(rule.pattern)))
    if len(kinds) > 1:
        plan.refuse(f"{path.name} mixes the patterns of different relations or modes; keep one kind", "patterns")
    return kinds.pop()[0], patterns


def _parse(text: str, url_prefix: str) -> _Rule:
    stored = json.loads(text)
    stored["pattern"]["url_prefix"] = url_prefix
    rule = _Rule.model_validate(stored)
    order, _, middles, _ = rule.pattern.wording()
    if sorted(order) != list(range(len(rule.fields))) or len(middles) != len(order) - 1:
        raise ValueError("the pattern does not read each field once")
    if isinstance(layout := rule.pattern, Layout) and not (
        layout.context and all(place.steps and reader(place.template, place.stops) for place in layout.places)
    ):
        raise ValueError("the layout is incomplete")
    return rule
