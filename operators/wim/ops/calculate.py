from typing import Literal, Self

import polars as pl
from pydantic import model_validator

import flow
from operators.wim.kernels.spill.partition import ROW
from operators.wim.ops.arithmetic import DIVIDING, Formula, OnError, Operation, apply
from operators.wim.ops.grouped import Grouped
from operators.wim.ops.statistics import float_sum
from operators.wim.relations.constants import Number, as_decimal, type_of
from operators.wim.relations.relation import NewName, Relation

_OF_SCOPE = "~scope"


class Calculate(Grouped):
    """Adds a numeric attribute to each node or link, from one attribute and a constant or a second attribute.

    "normalize" scales to between 0 and 1, and "percentage" without a second operand gives the share of the total. Both
    look at all the nodes, or at the links of one start. A missing operand gives a missing result.
    """

    class Options(flow.Options):
        operation: Literal[Operation, "normalize"]
        """With operands x and y, "average" is (x+y)/2, "stddev" is |x−y|/2, and "percentage" is 100·x/y."""
        attribute: str
        """The first operand."""
        value: Number | None = None
        """The second operand, if it is a constant."""
        other: str | None = None
        """The second operand, if it is an attribute."""
        into: NewName
        """The new attribute's name."""
        on_error: OnError = "fail"
        """Whether a division by zero or an overflow ends the run, or sends its tuple to `errors`."""

        @model_validator(mode="after")
        def _has_its_operands(self) -> Self:
            given = (self.value is not None) + (self.other is not None)
            if self.operation == "normalize" and given:
                raise ValueError("normalize takes no second operand")
            if given == 2 or not (given or self.operation in ("normalize", "percentage")):
                raise ValueError(f"{self.operation} needs one second operand: a constant value, or an other attribute")
            if self.value == 0 and self.operation in DIVIDING:
                raise ValueError("this would divide by zero")
            return self

    options: Options

    def plan(self, plan: flow.Plan) -> None:
        relation, options = Relation(plan), self.options
        first = relation.attribute(options.attribute, "attribute", holding="number")
        self._x, self._ids, self._is_tuple = pl.col(first.column), relation.ids, relation.is_tuple
        self._needs_scope = options.value is None and options.other is None
        y, type = pl.col(_OF_SCOPE), first.type
        if options.value is not None:
            value = as_decimal(options.value) if first.type.is_decimal() else options.value
            y, type = pl.lit(value), type_of(value)
        elif options.other is not None:
            second = relation.attribute(options.other, "other", holding="number")
            y, type = pl.col(second.column), second.type
        if options.operation == "normalize":
            self._formula = Formula(y, pl.Float64())
        else:
            self._formula = Formula.of(options.operation, self._x, y, [first.type, type])
        plan.need(*relation.ids)
        keys, ends = (["start"], ["end"]) if relation.kind == "link" else ([], [])
        self.group_by(relation, keys, [first.column, *ends])
        plan.output("main", relation.extended({options.into: self._formula.type}), carries="input")

    def take(self, port: str, batch: pl.DataFrame) -> None:
        if self._needs_scope:
            super().take(port, batch)
        else:
            self.finish(batch)

    def reduce(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Each tuple's normalised value, or else the total of its scope."""
        x = pl.when(self._is_tuple).then(self._x.cast(pl.Float64))
        parts = x.min(), x.max(), float_sum(x)
        least, most, total = (part.over(self.keys) if self.keys else part for part in parts)
        scaled = pl.when(most > least).then((x - least) / (most - least)).when(x.is_not_null()).then(1.0)
        return rows.select(ROW, (scaled if self.options.operation == "normalize" else total).alias(_OF_SCOPE))

    def finish(self, rows: pl.DataFrame) -> None:
        rows = apply(self, self._formula, rows, self.options.into, self._ids, self.options.on_error)
        super().finish(rows.drop(_OF_SCOPE, strict=False))
