"""An edge at run time: it gives each batch the columns that its reader planned for."""

from typing import TYPE_CHECKING

import polars as pl

from flow.errors import FlowError, suggest
from flow.spec.graph import Edge

if TYPE_CHECKING:
    from flow.runtime.actors.actor import Actor


class Channel:
    def __init__(self, edge: Edge, source: "Actor", target: "Actor") -> None:
        self.edge = edge
        self.source = source
        self.target = target
        self._sent = source.node.plan.outputs[edge.output]
        self._schema = target.node.schemas[edge.port]
        self._required = target.node.plan.demands[edge.port].required
        self._is_open = target.node.plan.inputs[edge.port].open

    @property
    def has_room(self) -> bool:
        return self.edge.feedback or self.target.inbox.has_room

    def send(self, batch: pl.DataFrame) -> None:
        if self.edge.feedback:
            self.target.loop.put(self._fit(batch))
        else:
            self.target.inbox.put(self.edge.port, self._fit(batch))

    def _fit(self, batch: pl.DataFrame) -> pl.DataFrame:
        schema = batch.schema
        for column in (*self._required, *(name for name in self._schema if name in self._sent.columns)):
            if column not in schema:
                cause = f'its rows have no column "{column}", which "{self.edge.target}" reads'
                raise FlowError(cause + suggest(column, schema))
        # Types differ, or columns are missing, where several inputs are merged.
        mended = [
            (pl.col(name) if name in schema else pl.lit(None)).cast(type).alias(name)
            for name, type in self._schema.items()
            if schema.get(name) != type
        ]
        batch = batch.with_columns(mended) if mended else batch
        return batch if self._is_open else pl.DataFrame([batch.get_column(name) for name in self._schema])
