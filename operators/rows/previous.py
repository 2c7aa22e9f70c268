from dataclasses import replace

import polars as pl

import flow


class Previous(flow.Operator):
    """Gives its input's round before this one, for comparing the two. In the first round it gives nothing.

    The round before is the last one that was committed, which may have been in an earlier `flow run`.
    """

    def plan(self, plan: flow.Plan) -> None:
        # Its rows must not inherit the present round's attributes through their ids.
        references = {column: owner for column, owner in plan.input.references.items() if column != "id"}
        plan.output("main", replace(plan.input, references=references, notes={}), carries="input")

    def restore(self) -> None:
        self._side: int = self.state.get("side", 0)
        self._sent: int = self.state.get("sent", 0)

    def save(self) -> None:
        self.state.put("side", self._side)
        self.state.put("sent", self._sent)

    def start_round(self) -> None:
        self._present.clear()
        self._sent = 0

    def take(self, port: str, batch: pl.DataFrame) -> None:
        self._present.append(batch)

    def work(self) -> bool:
        if self._sent < len(self._before):
            batch = self._before.batch_at(self._sent)
            self._sent += batch.height
            self.emit(batch)
        return self._sent < len(self._before)

    def commit_round(self) -> None:
        self._before.clear()
        self._side = 1 - self._side

    @property
    def _present(self) -> flow.Spool:
        return self.state.spool(f"rows:{self._side}")

    @property
    def _before(self) -> flow.Spool:
        return self.state.spool(f"rows:{1 - self._side}")
