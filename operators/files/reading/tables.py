"""Tables as relations: with ids for their rows, or as links among another table's."""

from collections.abc import Generator

import polars as pl

import flow
from operators.files.formats import Format
from operators.files.reading.delimited import Delimited
from operators.files.reading.jsonl import JsonLines
from operators.files.reading.lines import Lines
from operators.files.reading.names import spellings
from operators.files.reading.parquet import Parquet
from operators.files.reading.reader import Reader, numbered
from operators.files.reading.source import Cursor, Piece, Source
from operators.files.reading.sqlite import Sqlite

_MOST_DOUBTS = 10

SOURCES: dict[Format, type[Source]] = {
    "csv": Delimited,
    "tsv": Delimited,
    "jsonl": JsonLines,
    "parquet": Parquet,
    "sqlite": Sqlite,
    "text": Lines,
}


class Tables(Reader):
    def __init__(self, operator: flow.Operator, source: Source) -> None:
        super().__init__(operator)
        self._source = source
        self._column_of = spellings(source.schema, source.typed)
        self._types = {name: source.schema[column] for name, column in self._column_of.items()}
        self._is_padded = False

    def declare(self, plan: flow.Plan) -> None:
        options, types = self._source.options, self._types
        if not types:
            plan.refuse(f"{options.path} is empty, so its columns are unknown; give it a header or a row", "path")
        on_request, references = set(types) - set(self._source.schema), {}
        are_links = all(name in types and types[name].is_integer() for name in ("start", "end"))
        if "id" not in types and not are_links:
            types = {"id": pl.Int64(), **types}
            on_request |= set() if options.number_rows else {"id"}
        if options.nodes or "nodes" in plan.inputs:
            if not are_links:
                plan.refuse(f'`nodes` is for links, but {options.path} has no integer "start" and "end"', "nodes")
            references = dict.fromkeys(("start", "end"), _node_ids(plan, options.nodes or ""))
            self._is_padded = True
        plan.output("main", flow.Shape(types, frozenset(on_request), references=references, padded=self._is_padded))

    def pieces(self, cursor: Cursor) -> Generator[Piece, None, None]:
        for doubt in self._source.doubts[:_MOST_DOUBTS] if cursor == Cursor() else ():
            self.operator.log.warning("%s", doubt)
        names = [*self.operator.wanted(), *["start"] * self._is_padded]
        columns = dict.fromkeys(self._column_of[name] for name in names if name in self._column_of)
        yield from self._source.read(list(columns) or self._source.schema.names()[:1], cursor)

    def emit(self, piece: Piece, first_id: int) -> None:
        rows, wanted = piece.rows, self.operator.wanted()
        if self._is_padded:
            self.operator.state.spool("starts").append(rows[self._column_of["start"]].unique().to_frame("id"))
        if "id" in wanted and "id" not in self._column_of:
            rows = numbered(rows, first_id)
        self.operator.emit(pl.DataFrame({name: rows[self._column_of.get(name, name)] for name in wanted}))
        flaws = [(flaw.place, flaw.reason) for flaw in piece.flaws]
        self.operator.emit(pl.DataFrame(flaws, schema=["row", "reason"], orient="row"), "errors")

    def answer(self) -> None:
        """Every node without links becomes a start with a null end."""
        if not self._is_padded:
            return
        ids = pl.Schema({"id": pl.Int64})
        nodes, starts = (self.operator.state.spool(name).scan() for name in ("nodes", "starts"))
        nodes, starts = (pl.concat([ids.to_frame().lazy(), scan], how="diagonal_relaxed") for scan in (nodes, starts))
        alone = nodes.drop_nulls().unique().join(starts.unique(), on="id", how="anti").sort("id").collect()["id"]
        start = self._column_of["start"]
        columns = {
            name: alone if self._column_of[name] == start else alone.clear(len(alone))
            for name in self.operator.wanted()
        }
        self.operator.emit(pl.DataFrame({name: values.cast(self._types[name]) for name, values in columns.items()}))


def _node_ids(plan: flow.Plan, nodes: str) -> str:
    """Feed the port with the nodes' ids, and return the output that owns those."""
    if "nodes" not in plan.inputs:
        if not (plan.folder / nodes).expanduser().exists():
            plan.refuse(f'"{nodes}" is neither an operator nor a file (paths are relative to the spec)', "nodes")
        plan.rewire("nodes", plan.insert("read", {"path": nodes}, {}))
    plan.need("id", port="nodes", option="nodes")
    shape = plan.inputs["nodes"]
    if "id" in shape.columns and not shape.columns["id"].is_integer():
        plan.refuse(f'the "id" of {nodes} is not an integer, as "start" and "end" are', "nodes")
    return shape.references.get("id", shape.origin)
