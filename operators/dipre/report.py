"""What a growth has found, as tables and, if that is nothing, as an explanation."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import polars as pl

from operators.dipre.growth import Growth
from operators.dipre.relation import Belief, Pattern, Relation, Verdict, site_of
from operators.dipre.saved import PATTERNS, pattern_rows, spell_out
from operators.dipre.values import Values

_MOST_REASONS = 5


def schemas(fields: Sequence[str]) -> dict[str, pl.Schema]:
    """The tables of a report, by the names of their outputs."""
    values = dict.fromkeys(fields, pl.String())
    figures = {"confidence": pl.Float64(), "iteration": pl.Int64(), "sites": pl.Int64(), "url": pl.String()}
    evidence = dict.fromkeys(["url", "url_prefix", "pattern", "snippet"], pl.String())
    return {"main": pl.Schema(values | figures), "learned": PATTERNS, "occurrences": pl.Schema(values | evidence)}


@dataclass(frozen=True)
class Report:
    relation: Relation
    verdict: Verdict
    seen: dict[Values, list[str]]
    """The pages where each seed stands."""

    @classmethod
    def of(cls, relation: Relation, growth: Growth) -> "Report":
        seeds, seen = set(relation.seeds), defaultdict(list)
        for occurrence in growth.occurrences:
            if occurrence.values in seeds:
                seen[occurrence.values].append(occurrence.url)
        return cls(relation, growth.verdict, dict(seen))

    @cached_property
    def beliefs(self) -> list[Belief]:
        """A seed is among them only if it is on some page."""
        return [
            belief
            for belief in self.verdict.beliefs.values()
            if belief.confidence >= self.relation.min_confidence and (belief.evidence or belief.values in self.seen)
        ]

    def table(self, output: str) -> pl.DataFrame:
        if output == "learned":
            return pattern_rows(self.verdict.patterns, self.relation.fields)
        return self.tuples if output == "main" else self.occurrences(self.beliefs)

    @cached_property
    def tuples(self) -> pl.DataFrame:
        rows = []
        for belief in self.beliefs:
            urls = [evidence.match.url for evidence in belief.evidence] + self.seen.get(belief.values, [])
            rows.append(
                (*belief.values, round(belief.confidence, 3), belief.iteration, len(set(map(site_of, urls))), urls[0])
            )
        table = pl.DataFrame(rows, schemas(self.relation.fields)["main"], orient="row")
        return table.sort([-pl.col("confidence"), *self.relation.fields])

    def occurrences(self, beliefs: Sequence[Belief]) -> pl.DataFrame:
        @cache
        def spelled(pattern: Pattern) -> tuple[str, str]:
            return pattern.url_prefix, spell_out(pattern, self.relation.fields)

        rows: list[tuple[str | None, ...]] = []
        for belief in beliefs:
            rows += [(*belief.values, e.match.url, *spelled(e.pattern), e.match.snippet) for e in belief.evidence]
            unread = set(self.seen.get(belief.values, ())) - {evidence.match.url for evidence in belief.evidence}
            rows += [(*belief.values, url, None, None, None) for url in unread]
        return pl.DataFrame(rows, schemas(self.relation.fields)["occurrences"], orient="row").unique().sort(pl.all())

    def explanation(self, pages: int) -> list[str]:
        """Why nothing but the seeds was found. It is empty if something was."""
        if any(belief.iteration for belief in self.beliefs):
            return []
        if not pages:
            return ["no HTML page came in"]
        unseen = [
            f"the example ({', '.join(seed)}) is on none of the {pages:,} pages, with its fields close together; "
            "check its spelling, and that the crawl reaches its page"
            for seed in self.relation.seeds
            if seed not in self.seen
        ]
        return unseen[:_MOST_REASONS] + self._about_patterns()

    def _about_patterns(self) -> list[str]:
        refusals = sorted(set(self.verdict.refusals))[:_MOST_REASONS]
        if not self.relation.seeds:
            return [
                *refusals,
                "a saved pattern applies under its url_prefix: edit or empty that column for another site",
            ]
        if self.verdict.patterns:
            return [*refusals, "the patterns read no other tuple that fits `fields` and reaches `min_confidence`"]
        if not self.seen:
            return ["no pattern was accepted, as there was no example to learn from"]
        advice = (
            "no pattern was accepted: give two or more examples that stand in the same list, or on pages of one kind"
        )
        return [*refusals, advice]
