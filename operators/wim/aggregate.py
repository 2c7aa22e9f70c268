from typing import Self

import polars as pl
from pydantic import model_validator

import flow
from operators.wim.grouped import Grouped
from operators.wim.relation import NewName, Relation
from operators.wim.spill.partition import ROW
from operators.wim.spill.seen import Seen
from operators.wim.statistics import Function, operand_of, result_type, statistic


class Aggregate(Grouped):
    """Works out a sum, count or other statistic, for each group of nodes or links or for them all.

    With `by`, one tuple stands for each group, with its id and all its attributes: the first, or for "max" and "min"
    the first that has the extreme. Without `by`, every tuple stays and gets the same result.
    """

    class Options(flow.Options):
        function: Function
        """The "stddev" is that of a population, and the "mode" is the smallest of the commonest values."""
        attribute: str | None = None
        """The attribute that the function is applied to. "count" needs none."""
        by: flow.Names | None = None
        """The attributes to group by. For links these include "start", "end" and "link", which is the two together."""
        into: NewName | None = None
        """The new attribute's name. By default, the function's."""

        @model_validator(mode="after")
        def _has_an_operand(self) -> Self:
            if self.attribute is None and self.function != "count":
                raise ValueError(f"{self.function} needs an attribute to work on")
            return self

    options: Options

    def plan(self, plan: flow.Plan) -> None:
        relation, options = Relation(plan), self.options
        keys = [key.column for key in relation.keys(options.by or [], "by")]
        self._into = options.into or options.function
        self._is_tuple = relation.is_tuple
        self._operand, self._type = ROW, result_type("count", pl.Null())
        reads = ["end"] if relation.kind == "link" and not keys else []
        if options.function != "count":
            operand = relation.attribute(options.attribute or "", "attribute", operand_of(options.function))
            self._operand, self._type = operand.column, result_type(options.function, operand.type)
            reads.append(operand.column)
        elif options.attribute not in (None, "link"):
            relation.resolve(options.attribute, "attribute")
        if not keys and not reads:
            reads = [relation.attribute("id", None).column]
        self.group_by(relation, keys, reads)
        plan.output("main", relation.extended({self._into: self._type}), carries="input")

    def restore(self) -> None:
        super().restore()
        is_only_distinct = self.options.function == "count" and self._into not in self.wanted()
        self._seen = Seen(self.state, self.keys) if self.keys and is_only_distinct else None

    def start_round(self) -> None:
        super().start_round()
        if self._seen:
            self._seen.clear()

    def take(self, port: str, batch: pl.DataFrame) -> None:
        if self.keys:
            batch = batch.filter(self._is_tuple)
        if self.options.function == "geomean":
            self._check_signs(batch.filter(self._is_tuple)[self._operand])
        if self._seen and not self._seen.is_full:
            self.finish(self._seen.admit(batch))
        else:
            super().take(port, batch)

    def reduce(self, rows: pl.DataFrame) -> pl.DataFrame:
        function, x = self.options.function, pl.col(self._operand)
        result = statistic(function, x, self._type).alias("~result")
        if not self.keys:
            overall = rows.filter(self._is_tuple).select(result).to_series()
            results = rows.select(ROW, pl.when(self._is_tuple).then(pl.lit(overall).first()).alias("~result"))
        else:
            first = pl.col(ROW).min()
            if function in ("max", "min"):
                first = pl.col(ROW).get((x.arg_max() if function == "max" else x.arg_min()).fill_null(0))
            results = rows.group_by(self.keys).agg(first, result)
            results = self._seen.without(results) if self._seen else results
        return results.select(ROW, self._narrowed(results["~result"]).alias(self._into))

    def _narrowed(self, results: pl.Series) -> pl.Series:
        narrow = results.cast(self._type, strict=False)
        if narrow.null_count() > results.null_count():
            raise flow.FlowError(f'the {self.options.function} of "{self.options.attribute}" does not fit {self._type}')
        return narrow

    def _check_signs(self, values: pl.Series) -> None:
        if (negative := values.filter(values.cast(pl.Float64) < 0)).len():
            raise flow.FlowError(
                f'a geometric mean takes no negative values, but "{self.options.attribute}" holds {negative[0]}; '
                "filter them out with a select"
            )
