"""The other columns of each seed's row, in a seed file or the input, which pages carry on request."""

from collections.abc import Mapping, Sequence

import polars as pl

import flow


class SeedRows:
    """It holds only the columns that are read, so nothing at all unless one is."""

    def __init__(self, state: flow.State, schema: Mapping[str, pl.DataType], of_file: pl.DataFrame | None) -> None:
        self.columns = list(schema)
        self._schema = pl.Schema({"url": pl.String(), **schema})
        self._of_input = state.spool("seed rows")
        self._of_file = of_file
        self._rows: dict[str, tuple[object, ...]] = {}
        self._renewed: set[str] = set()
        for rows in [*self._of_input, *([] if of_file is None else [of_file.reverse()])] if schema else ():
            self._learn(rows)

    def begin_sweep(self) -> None:
        self._of_input.clear()
        self._rows.clear()
        self._renewed.clear()
        if self.columns and self._of_file is not None:
            self._learn(self._of_file.reverse())

    def add(self, rows: pl.DataFrame) -> None:
        """Rows of the input, whose `url` is spelled as the crawl does. Of several for one URL, the first counts."""
        has_values = pl.any_horizontal(pl.col(self.columns).is_not_null())  # rows that are fed back have none
        rows = self._fitted(rows).filter(has_values).drop_nulls("url").unique("url", keep="first", maintain_order=True)
        is_news = [url not in self._renewed and self._rows.get(url) != (*row,) for url, *row in rows.iter_rows()]
        self._renewed.update(rows["url"])
        self._of_input.append(rows := rows.filter(pl.Series(is_news, dtype=pl.Boolean)))
        self._learn(rows)

    def of(self, urls: Sequence[Sequence[str | None]]) -> pl.DataFrame:
        """For each page, the row of the first of its URLs that has one."""
        empty = (None,) * len(self.columns)
        rows = [next((self._rows[url] for url in some if url and url in self._rows), empty) for some in urls]
        return pl.DataFrame(rows, {name: self._schema[name] for name in self.columns}, orient="row")

    def _learn(self, rows: pl.DataFrame) -> None:
        self._rows |= {row[0]: row[1:] for row in self._fitted(rows).iter_rows()}

    def _fitted(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.select(
            (pl.col(name) if name in rows else pl.lit(None)).cast(type, strict=False).alias(name)
            for name, type in self._schema.items()
        )
