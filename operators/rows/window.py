from typing import Annotated

import polars as pl
from pydantic import Field

import flow


class Window(flow.Operator):
    """Cuts its input into rounds of its own, so that what follows answers for every so many rows or so much time.

    With both options, a round ends at whichever comes first. The last round holds what is left.
    """

    class Options(flow.Options):
        rows: Annotated[int | None, Field(ge=1), flow.Tuning] = None
        """The rows in a round."""
        every: Annotated[flow.Duration | None, Field(gt=0), flow.Tuning] = None
        """The length of a round, counted from its first row."""

    options: Options

    def plan(self, plan: flow.Plan) -> None:
        if not (self.options.rows or self.options.every):
            plan.problem('it needs rows or every, such as rows = 1000 or every = "1h"')
        plan.cut_rounds(self.options.rows, self.options.every)
        plan.output("main", plan.input, carries="input")

    def take(self, port: str, batch: pl.DataFrame) -> None:
        self.emit(batch)
