"""An operator's present results, worked out from the last checkpoint without touching it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from flow.errors import FlowError
from flow.operator import Context, Operator, Round
from flow.runtime.actors.position import runtime_owner
from flow.runtime.edits import Fingerprint, differences, stored_fingerprints
from flow.spec.graph import Graph
from flow.state.spool import Spool
from flow.state.store import read_store


@contextmanager
def exported(graph: Graph, name: str, output: str, columns: Sequence[str]) -> Iterator[Spool]:
    """The flow may be running meanwhile. The rows are on disk, until the context ends."""
    node = graph.nodes[name]
    operator, shape = node.operator, node.plan.outputs[output]
    if type(operator).export is Operator.export and type(operator).answer is Operator.answer:
        raise FlowError(f'"{name}" passes its rows on and keeps none; give it a `write`, or export what feeds it')
    with read_store(graph.state) as store:
        edited = differences(stored_fingerprints(store).get(name), Fingerprint.of(node))
        if "type" in edited or (edited and not operator.precious):
            raise FlowError(f'"{name}" is new or edited since the last run; `flow run --offline` brings it up to date')
        record = store.state(runtime_owner(name)).get("round")
        rows = store.state(name).spool("~export", pl.Schema({column: shape.columns[column] for column in columns}))

        def emit(to: str, batch: pl.DataFrame) -> None:
            if to == output:
                batch = batch.drop_nulls("end") if shape.padded else batch
                rows.append(batch if shape.open else batch.select(columns))

        operator.round = Round(record["number"], record["started"], offline=True)
        operator.context = Context(
            state=store.state(name),
            inputs=node.schemas,
            wanted={output: columns},
            edited=frozenset(),
            count_workers=lambda: 1,
            map=lambda function, items: [function(item) for item in items],
            emit=emit,
        )
        operator.restore()
        operator.export()
        yield rows
