import polars as pl

import flow
from operators.wim.ops.arithmetic import Formula, OnError, Operation, apply
from operators.wim.relations.relation import NewName, Relation


class CalcGraph(flow.Operator):
    """Labels each link with a number worked out from an attribute of its start node and one of its end node."""

    class Options(flow.Options):
        operation: Operation
        """As for `calculate`, with the start's attribute as x and the end's as y."""
        start: str
        """The attribute of the start node."""
        end: str
        """The attribute of the end node."""
        into: NewName
        """The new label's name."""
        on_error: OnError = "fail"
        """Whether a division by zero or an overflow ends the run, or sends its link to `errors`."""

    options: Options

    def plan(self, plan: flow.Plan) -> None:
        links, options = Relation(plan, kind="link"), self.options
        x = links.attribute(options.start, "start", holding="number", side="start")
        y = links.attribute(options.end, "end", holding="number", side="end")
        self._formula = Formula.of(options.operation, pl.col(x.column), pl.col(y.column), [x.type, y.type])
        plan.need(*links.ids)
        plan.output("main", links.extended({options.into: self._formula.type}), carries="input")

    def take(self, port: str, batch: pl.DataFrame) -> None:
        self.emit(apply(self, self._formula, batch, self.options.into, ["start", "end"], self.options.on_error))
