from pathlib import Path

import polars as pl

import flow
from flow import read_text
from operators.dice.options import COLUMNS, DiceOptions
from operators.text.tokens import words

_SHOWN = 50
_SHOWN_COLUMNS = pl.Schema({**COLUMNS, "words": pl.String()})


class Dice(flow.Operator):
    """Finds sets of words that are on the same pages far more often than chance would have it.

    A set's `interest` is log2(P(S) / the product of P(w)) / |S|, where P is the share of pages that hold the word, or
    all the words. `main` has the best sets of each size with exact counts and an example page, at the end of each
    round; on request its `clique` lists all the words that share a set's pages. `updates` has provisional tables while
    the round runs.
    """

    Options = DiceOptions
    options: DiceOptions
    counters = (
        flow.Counter("pages", "Pages in the ring", "level"),
        flow.Counter("lap", "Laps run since the round's last page", "level"),
        flow.Counter("pool", "Word sets held", "level"),
        flow.Counter("redraws", "Times that new sets were drawn"),
        flow.Counter("taken", "Pages taken: new, changed, unchanged, or repeated within a round", by="kind"),
    )
    tables = (flow.Table("sets", "Best sets"), flow.Table("rules", "Yield by rule"))

    def plan(self, plan: flow.Plan) -> None:
        options = self.options
        plan.need(options.column, option="column")
        plan.accept("url", "id")
        if options.content_only:
            plan.need("html", option="content_only")
        if (type := plan.input.columns.get(options.column)) is not None and type.is_nested():
            plan.problem(f'column "{options.column}" holds {type}, not text; join it with a derive', "column")
        self._stop_words = _stop_words(plan, options.stop_words)
        plan.watch("stop_words", self._stop_words)
        plan.output("main", flow.Shape({**COLUMNS, "clique": COLUMNS["words"]}, on_request=frozenset({"clique"})))
        plan.output("updates", COLUMNS)

    def restore(self) -> None:
        from operators.dice.miner import Miner

        self._miner = Miner(self.state, self.options, self._words)
        self._shown = self._saved_shown = self.state.get("shown", [])

    def save(self) -> None:
        self._miner.save()
        if (shown := self._shown) is not self._saved_shown:
            self.state.put("shown", shown)
            self._saved_shown = shown

    def start_round(self) -> None:
        self._miner.start_round()
        self.progress = None

    def take(self, port: str, batch: pl.DataFrame) -> None:
        self._miner.take(batch)

    def work(self) -> bool:
        miner = self._miner
        if miner.has_work:
            redraws = miner.search.redraws
            step = miner.step()
            for kind, pages in (step.pages or {}).items():
                self._count(kind, pages)
            if step.has_news:
                self._publish()
            self.counts["redraws"] += miner.search.redraws - redraws
            self.counts.update(pages=miner.ring.pages, lap=int(miner.lap), pool=len(miner.search.pool))
            self.progress = (miner.lap, self.options.laps) if miner.lap else None
        return miner.has_work

    def end_round(self) -> None:
        self._miner.end_round()

    def answer(self) -> None:
        table = self._miner.results(with_cliques="clique" in self.wanted())
        if table.is_empty():
            self.log.warning(
                "no two words are together on min_support = %d of the %d pages; lower it, or give more pages",
                self.options.min_support,
                self._miner.ring.pages,
            )
        self._show(table)
        self.emit(table)

    def table(self, name: str) -> pl.DataFrame:
        if name == "sets":
            return pl.DataFrame(self._shown, schema=_SHOWN_COLUMNS, orient="row")
        return self._miner.search.yield_table()

    def _count(self, kind: str, pages: int) -> None:
        if kind == "repeated" and not self.counts.get("taken.repeated"):
            self.log.warning("some rows have the url or id of an earlier one in this round, and replace it")
        self.counts[f"taken.{kind}"] += pages

    def _publish(self) -> None:
        table = self._miner.provisional(self.options.top if self.wanted("updates") else min(_SHOWN, self.options.top))
        self._show(table)
        if self.wanted("updates"):
            self.emit(table, "updates")

    def _show(self, table: pl.DataFrame) -> None:
        """The sizes take turns, so that the first screen has the best of each."""
        rank = pl.int_range(pl.len()).over("size")
        best = table.select(*COLUMNS).filter(rank < _SHOWN).sort(rank, "size")
        self._shown = best.with_columns(pl.col("words").list.join(" ")).rows()

    def _words(self, pages: pl.DataFrame) -> pl.Series:
        from operators.dice.intake import word_sets

        return word_sets(self._contents(pages) if self.options.content_only else pages["content"], self._stop_words)

    def _contents(self, pages: pl.DataFrame) -> pl.Series:
        from operators.dice.content import contents

        text, is_html = pages["content"].clone(), pages["is_html"]
        html = text.filter(is_html)
        chunks = [html.slice(start, 25).to_list() for start in range(0, len(html), 25)]
        found = pl.Series([text for chunk in self.map(contents, chunks) for text in chunk], dtype=pl.String)
        for key in pages["key"].filter(is_html).filter(found.is_null()):
            self.reject(key, "its tags are nested too deeply, so it counts as a page without words")
        return text.scatter(is_html.arg_true(), found.fill_null(""))


def _stop_words(plan: flow.Plan, given: list[str] | Path) -> list[str]:
    if isinstance(given, Path):
        if not given.is_file():
            plan.refuse(f'{given} is no file; give a file of words, or a list such as ["the", "and"]', "stop_words")
        given = [line.partition("#")[0] for line in read_text(given).split("\n")]
    return words(pl.Series(given, dtype=pl.String)).explode().drop_nulls().unique().sort().to_list()
