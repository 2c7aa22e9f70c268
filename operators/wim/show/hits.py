"""One query against a stored relation."""

from collections.abc import Sequence

import polars as pl

from flow import FlowError
from operators.text.tokens import words
from operators.wim.catalog.entry import CatalogEntry
from operators.wim.catalog.word_index import stored_scoring
from operators.wim.kernels.text.bags import to_texts
from operators.wim.kernels.text.matcher import Matcher
from operators.wim.kernels.text.measure import Measure, Method
from operators.wim.kernels.text.ranking import ranked
from operators.wim.show.tables import check_attributes


def text_attribute(entry: CatalogEntry, chosen: str | None) -> str:
    texts = [name for name in entry.attributes if entry.columns[name] == pl.String]
    if entry.metadata.kind == "link":
        raise FlowError(f'"{entry.name}" holds links; search a relation of nodes')
    if not texts:
        raise FlowError(f'"{entry.name}" has no text to search; add an attribute of text with Materialize')
    name = chosen or (texts[0] if len(texts) == 1 else "text")
    if name not in texts:
        raise FlowError(f'"{entry.name}" has no text called "{name}"; choose with --in from {", ".join(texts)}')
    return name


def best_matches(
    entry: CatalogEntry, attribute: str, query: str, method: Method, top: int, columns: Sequence[str]
) -> pl.DataFrame:
    """The nodes, best first, after a column of their scores."""
    check_attributes(entry, *columns)
    measure = Measure(method)
    [queries] = to_texts(pl.Series([0]), pl.Series([query]), measure)
    [(_, links)] = ranked(Matcher(stored_scoring(entry, attribute, measure)), queries, queries.rows_from(0), top)
    nodes = entry.scan().filter(pl.col("id").is_in(links["end"].drop_nulls().implode())).collect(engine="streaming")
    entry.check_unchanged()
    score = "score" if "score" not in entry.columns else "match score"
    found = links.select(id="end", **{score: "score"}).join(nodes.cast({"id": pl.Int64}), "id", maintain_order="left")
    return found.select(score, *dict.fromkeys(columns or entry.columns))


def excerpt(attribute: str, query: str) -> pl.Expr:
    """The text from just before the query's longest word, which tends to be its rarest, or else another of them."""
    text = pl.col(attribute)
    longest_first = sorted(words(pl.Series([query]))[0], key=len, reverse=True)[:10]
    patterns = (rf"(?is)(?:\b.{{0,30}})?{word}.{{0,150}}" for word in longest_first)
    return pl.coalesce(*(text.str.extract(pattern, 0) for pattern in patterns), text).alias(attribute)
