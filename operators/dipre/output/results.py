"""The tables of the last finished round, and the sure rows that `remember` keeps."""

from collections import defaultdict
from collections.abc import Sequence

import polars as pl

import flow
from operators.dipre.output.report import PassReport, schemas
from operators.dipre.values import Values

_SURE = 0.8
_MOST_REMEMBERED = 500
"""For each site. Those that are surest are kept."""


class RoundResults:
    def __init__(self, state: flow.State, fields: Sequence[str]) -> None:
        self._state = state
        self.spools = {output: state.spool(output, schema) for output, schema in schemas(fields).items()}

    def replace(self, report: PassReport) -> None:
        for output, spool in self.spools.items():
            spool.clear()
            spool.append(report.table(output))

    def scan(self, output: str) -> pl.LazyFrame:
        return self.spools[output].scan()

    def grown(self) -> int:
        """How many rows there are beyond the examples."""
        return int(self.scan("main").select((pl.col("iteration") > 0).sum()).collect().item())

    def remembered(self) -> dict[str, list[Values]]:
        return {site: list(map(tuple, rows)) for site, rows in self._state.get("remembered", {}).items()}

    def remember(self, report: PassReport) -> None:
        """A site that gave no sure row this time keeps its old ones, as it may only be down."""
        by_site = defaultdict(list)
        for belief in sorted(report.beliefs, key=lambda belief: (-belief.confidence, belief.values)):
            for site in belief.sites if belief.confidence >= _SURE else ():
                by_site[site].append(belief.values)
        fresh = {site: rows[:_MOST_REMEMBERED] for site, rows in by_site.items()}
        self._state.put("remembered", dict(sorted((self.remembered() | fresh).items())))
