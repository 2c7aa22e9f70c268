"""What takes the place, in a trial, of the operators that would fetch much, read much or write anything."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

import flow
from crawler.crawl import Crawl
from flow.inspection import Graph, opened
from operators.files.read import Read


@dataclass(frozen=True)
class PageSample:
    """The page at `url`, or else so many pages."""

    url: str | None
    pages: int


def stored_sample(
    graph: Graph,
    name: str,
    sample: PageSample,
    output: str,
    columns: Sequence[str],
    emit: Callable[[pl.DataFrame], None],
) -> None:
    """One output of a crawl, for a sample of its stored pages. Raises `FlowError` if it has no state."""
    with opened(graph, name, {output: columns}, lambda _, rows: emit(rows)) as crawl:
        assert isinstance(crawl, Crawl)
        crawl.export_sample(sample.url, sample.pages)


class StoredPages(flow.Operator):
    """A crawl's outputs, from its state. As in a first round, every page counts as new."""

    class Options(flow.Options):
        graph: Any
        sample: Any

    options: Options
    ports = ()

    def plan(self, plan: flow.Plan) -> None:
        self._shapes: Mapping[str, flow.Shape] = self.options.graph.nodes[self.name].plan.outputs
        for output, shape in self._shapes.items():
            plan.output(output, shape)

    def answer(self) -> None:
        for output in ("main", "outlinks", "links", "requests"):
            self._give(output, output, self.wanted(output), changed=pl.lit(True))
        self._give("changes", "main", ["url", "text"], change=pl.lit("new"), previous_text=pl.lit(None, pl.String))

    def _give(self, output: str, source: str, columns: Sequence[str], **constants: pl.Expr) -> None:
        def emit(rows: pl.DataFrame) -> None:
            self.emit(rows.with_columns(**constants).select(self.wanted(output)), output)

        if self.wanted(output):
            stored_sample(self.options.graph, self.name, self.options.sample, source, columns, emit)


def sampled_read(sample: PageSample) -> type[Read]:
    class SampledRead(Read):
        """Stops once it has given the pages of the sample. A page from a folder may be named by its path's end."""

        given = 0

        def wanted(self, output: str = "main") -> Sequence[str]:
            columns = super().wanted(output)
            return ["url", *columns] if output == "main" and "url" not in columns else columns

        def emit(self, batch: pl.DataFrame, output: str = "main") -> None:
            if output == "main":
                if sample.url:
                    given, own = pl.lit(f"/{sample.url}"), "/" + pl.col("url")
                    batch = batch.filter(given.str.ends_with(own) | own.str.ends_with(given))
                batch = batch.head(self._room)
                self.given += batch.height
            super().emit(batch, output)

        def work(self) -> bool:
            return self._room > 0 and super().work()

        @property
        def _room(self) -> int:
            return (1 if sample.url else sample.pages) - self.given

    return SampledRead


class Passing(flow.Operator):
    """Passes on the rows that an operator would write."""

    class Options(flow.Options):
        columns: list[str] | None = None

    options: Options

    def plan(self, plan: flow.Plan) -> None:
        if self.options.columns is None:
            plan.output("main", plan.input, carries="input")
            return
        plan.need(*self.options.columns)
        known = {name: plan.input.columns[name] for name in self.options.columns if name in plan.input.columns}
        plan.output("main", flow.Shape(known, open=len(known) < len(self.options.columns)))

    def take(self, port: str, batch: pl.DataFrame) -> None:
        self.emit(batch.select(self.options.columns or pl.all()))
