"""Which columns of a table, found without examples, are the fields: by their labels, and by their values."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from operators.dipre.patterns.discovery import FoundColumn, FoundTable
from operators.dipre.patterns.merit import words_of
from operators.dipre.patterns.shapes import resemblance
from operators.dipre.relation import Schema
from operators.dipre.values import Values, essence

_ENOUGH = 0.9
_MARGIN = 0.1


class Profile(NamedTuple):
    """What is known of a field from the sites where it has been read."""

    name: str
    words: Sequence[str]
    """Those of its labels, classes and ids there."""
    values: Sequence[str]


class Matching(NamedTuple):
    score: float
    rows: list[tuple[str, Values]]
    """Each sampled record, with its page."""


def match_table(table: FoundTable, profiles: Sequence[Profile], schema: Schema) -> Matching | None:
    """It abstains unless each required field, and half of all the fields, has a column that is clearly its own."""
    scores = [
        [_score(column, profile, is_heading=table.is_page and field == schema.key[0]) for column in table.columns]
        for field, profile in enumerate(profiles)
    ]
    chosen: dict[int, tuple[float, FoundColumn]] = {}
    for field in sorted(range(len(profiles)), key=lambda field: -max(scores[field])):
        taken = [column for _, column in chosen.values()]
        free = [
            (s, c) for s, c in zip(scores[field], table.columns, strict=True) if not any(_are_same(c, t) for t in taken)
        ]
        if best := _clear_best(free, profiles[field]):
            chosen[field] = best
    if not chosen.keys() >= set(schema.required) or len(chosen) < max(2, len(profiles) / 2):
        return None
    rows = list(_rows(table, [chosen[field][1] if field in chosen else None for field in range(len(profiles))], schema))
    return Matching(sum(score for score, _ in chosen.values()) / len(profiles), rows)


def _rows(table: FoundTable, columns: Sequence[FoundColumn | None], schema: Schema) -> Iterator[tuple[str, Values]]:
    for number, url in enumerate(table.urls):
        values = tuple(column.values[number] if column else "" for column in columns)
        if all(values[field] for field in schema.required):
            yield url, values


def _clear_best(scored: list[tuple[float, FoundColumn]], profile: Profile) -> tuple[float, FoundColumn] | None:
    """If no word speaks for the best column, no other may come near it."""
    if not scored:
        return None
    score, best = max(scored, key=lambda pair: pair[0])
    has_rival = any(other > score - _MARGIN and not _are_same(column, best) for other, column in scored)
    return (
        (score, best) if score >= _ENOUGH and not (has_rival and not _wording(best, profile) and score < 1.2) else None
    )


def _are_same(one: FoundColumn, other: FoundColumn) -> bool:
    pairs = [(ours, theirs) for ours, theirs in zip(one.values, other.values, strict=True) if ours and theirs]
    return 2 * sum(essence(ours) == essence(theirs) for ours, theirs in pairs) > len(pairs)


def _score(column: FoundColumn, profile: Profile, *, is_heading: bool) -> float:
    values = [value for value in column.values if value]
    if not values:
        return 0
    known, typical = set(map(essence, profile.values)), profile.values[:: len(profile.values) // 20 + 1]
    shape = fmean(resemblance(value, typical) for value in values)
    shared = min(1.0, 3 * fmean(essence(value) in known for value in values))
    figures, our_figures = (fmean(any(map(str.isdigit, value)) for value in some) for some in (typical, values))
    if abs(figures - our_figures) > 0.7:
        return 0
    is_constant = len(set(values)) == 1 and len(known) > 1 and not shared
    heading = 0.5 * column.in_title + 0.3 * (column.name == "title") if is_heading else 0
    evidence = _wording(column, profile) + (0.5 - 0.3 * figures) * shared + heading
    form = (0.5 + 0.35 * figures * (fmean(map(len, values)) > 4)) * shape
    presence = len(values) / len(column.values)
    return (
        evidence + form + 0.2 * min(1, column.merit) - 0.15 * column.is_part - 0.5 * is_constant - 0.4 * (1 - presence)
    )


def _wording(column: FoundColumn, profile: Profile) -> float:
    """The field's own name counts most. The words in its values, such as a unit, may be in another site's label."""
    words, name = set(column.words), words_of(profile.name)
    if not words:
        return 0
    units = frozenset.intersection(*map(words_of, profile.values[:20])) if len(set(profile.values)) > 2 else frozenset()
    elsewhere = {*profile.words, *units}
    named = len(words & name) / max(1, len(name))
    fitting = len(words & (name | elsewhere)) / len(words)
    return (0.35 + 0.25 * named if named else 0.3 * bool(words & elsewhere)) + 0.2 * fitting
