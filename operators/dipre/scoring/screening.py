"""Which records are whole and fit the user's expressions, and why the others are not."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from operators.dipre.patterns.merit import words_of
from operators.dipre.relation import WHOLE_PAGE, Match, Miss, WantedTable


class Shortfall(NamedTuple):
    match: Match
    field: str
    reason: str

    @property
    def share_found(self) -> float:
        return sum(map(bool, self.match.values)) / len(self.match.values)


def screen(matches: Sequence[Match], relation: WantedTable) -> tuple[list[Match], list[Shortfall]]:
    """An optional field that does not fit its expression becomes empty."""
    refused = [_refused(matches, field, relation.expressions.get(name)) for field, name in enumerate(relation.fields)]
    required, is_strict = relation.schema.required, any(refused)
    sound: list[Match] = []
    flaws: list[Shortfall] = []
    names = list(map(words_of, relation.fields))
    for match in matches:
        if match.is_doubtful and match.listing != WHOLE_PAGE and any(map(_is_heading, match.values, names)):
            continue
        values = tuple("" if v in refused[n] else v for n, v in enumerate(match.values)) if is_strict else match.values
        if all(values):
            sound.append(match)
        elif lacking := [field for field in required if not values[field]]:
            flaws += (Shortfall(match, relation.fields[field], _reason(match.values[field])) for field in lacking)
        else:
            sound.append(match._replace(values=values))
    return sound, flaws


def _is_heading(value: str, name: frozenset[str]) -> bool:
    """Whether a value in a table's first row is its field's name, or reads like a label."""
    return value.endswith((":", " by")) or (len(value.split()) <= 2 and bool(words_of(value) & name))


def _refused(matches: Sequence[Match], field: int, expression: str | None) -> set[str]:
    """Polars matches in linear time, whatever the expression is."""
    if expression is None:
        return set()
    values = pl.Series([match.values[field] for match in matches], dtype=pl.String)
    return set(values.filter(~values.str.contains(f"^(?:{expression})$")))


def _reason(value: str) -> str:
    return f'"{value[:80]}" does not match its expression in `fields`' if value else "no value is in its place"


def misses_of(flaws: Iterable[Shortfall]) -> Iterator[Miss]:
    """One for each page, field and reason."""
    counts = Counter((flaw.match.url, flaw.field, flaw.reason, flaw.match.listing == WHOLE_PAGE) for flaw in flaws)
    for (url, field, reason, is_page), count in counts.items():
        yield Miss(url, field, reason if is_page else f"in {count} of the page's records, {reason}")
