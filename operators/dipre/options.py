"""The options, and the files that they name."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import polars as pl
from pydantic import Field

import flow
from flow import suggest
from operators.dipre.relation import Relation
from operators.dipre.values import MAX_VALUE, Values, clean, identity
from operators.files.table import read_table

RESERVED = ("confidence", "iteration", "sites", "url", "snippet", "url_prefix", "pattern")
MAX_EXAMPLES = 100_000

Examples = Path | list[dict[str, str | int]]


class DipreOptions(flow.Options):
    seeds: Examples | None = None
    """A few right tuples: a file whose header names the fields, or a list such as `[{title = "…", author = "…"}]`."""

    wrong: Examples | None = None
    """Unwanted tuples, given like `seeds`. They are left out, and count against the patterns that find them."""

    fields: dict[str, str] = Field(default_factory=dict)
    """For any of the fields, a regular expression that its whole value must match."""

    key: flow.Names | None = None
    """The field or fields that determine the rest, by default the first. A rival value for a key is a contradiction."""

    iterations: Annotated[int, Field(ge=1)] = 12
    """The most times that the loop goes round. It stops sooner when nothing is new."""

    min_confidence: Annotated[float, Field(ge=0, le=1)] = 0.5
    """The confidence that a tuple needs to be in the results."""

    mode: Literal["default", "classic"] = "default"
    """"classic" is Brin's published algorithm, which reads the source as text and believes every match."""

    min_specificity: Annotated[int, Field(ge=0)] = 1000
    """In classic mode, what a pattern's specificity times its number of occurrences must exceed."""

    patterns: flow.ExistingPath | None = None
    """A file written from the `learned` or `patterns` output. Its patterns are applied and nothing is learnt."""


def read_relation(options: DipreOptions, plan: flow.Plan, saved_fields: Sequence[str] = ()) -> Relation:
    if saved_fields and options.seeds is not None:
        plan.refuse("saved `patterns` are applied without learning; remove `seeds`, or remove `patterns`", "seeds")
    if not saved_fields and options.seeds is None:
        plan.refuse('it needs `seeds`: a few right tuples, as a CSV file or as [{title = "…", author = "…"}, …]')
    rows = _rows(options.seeds, "seeds", plan)
    fields = tuple(saved_fields) or _fields(rows, plan)
    seeds = _tuples(rows, fields, "seeds", plan)
    wrong = _tuples(_rows(options.wrong, "wrong", plan), fields, "wrong", plan)
    for values in set(wrong):
        if identity(values) in map(identity, seeds):
            plan.problem(f"{values} is both a seed and a wrong example; remove one of them", "wrong")
    for option, names in (("key", options.key or ()), ("fields", options.fields)):
        for name in names:
            if name not in fields:
                plan.refuse(f'the examples have no field "{name}"{suggest(name, fields)}', option)
    for name, expression in options.fields.items():
        _check_expression(name, expression, plan)
    key = tuple(map(fields.index, options.key or fields[:1]))
    return Relation(fields, key, seeds, wrong, options.fields, options.min_confidence)


def _rows(examples: Examples | None, option: str, plan: flow.Plan) -> list[dict[str, str]]:
    if not isinstance(examples, Path):
        rows = [{name: str(value) for name, value in row.items()} for row in examples or ()]
    else:
        rows = read_file(plan.folder / examples.expanduser(), option, plan).fill_null("").to_dicts()
    if len(rows) > MAX_EXAMPLES:
        plan.refuse(f"{len(rows):,} examples are more than the limit of {MAX_EXAMPLES:,}; a few are enough", option)
    return rows


def read_file(path: Path, option: str, plan: flow.Plan) -> pl.DataFrame:
    if not path.is_file():
        plan.refuse(f"there is no file {path} (paths are relative to the spec)", option)
    try:
        table = read_table(path)
    except flow.FlowError as error:
        plan.refuse(str(error), option)
    plan.watch(option, [table.columns, table.rows()])
    plan.files_read.append(path)
    return table


def _fields(rows: list[dict[str, str]], plan: flow.Plan) -> tuple[str, ...]:
    if not rows:
        plan.refuse("there are no examples; give a few, in a file under a header that names the fields", "seeds")
    fields = tuple(rows[0])
    if len(fields) < 2:
        plan.refuse(f"a tuple needs two fields or more, and the examples have only {list(fields)}", "seeds")
    for name in set(fields) & set(RESERVED):
        plan.refuse(f'the results have a column "{name}" of their own; give that field another name', "seeds")
    return fields


def _tuples(rows: list[dict[str, str]], fields: Sequence[str], option: str, plan: flow.Plan) -> tuple[Values, ...]:
    """Columns of the results may stand beside the fields, so that rows can be copied from there."""
    tuples = []
    for number, row in enumerate(rows, 1):
        for name in row.keys() - {*fields, *RESERVED}:
            plan.refuse(
                f'example {number} has a field "{name}" that the first seed lacks{suggest(name, fields)}', option
            )
        values = tuple(clean(row.get(name, "")) for name in fields)
        for name, value in zip(fields, values, strict=True):
            if not 0 < len(value) <= MAX_VALUE:
                cause = f"over {MAX_VALUE} characters of" if value else "no"
                plan.refuse(f'example {number} has {cause} "{name}"; mend or remove it', option)
        tuples.append(values)
    return tuple(dict.fromkeys(tuples))


def _check_expression(name: str, expression: str, plan: flow.Plan) -> None:
    try:
        pl.Series([""]).str.contains(expression)
    except pl.exceptions.PolarsError as error:
        cause = next((line for line in str(error).splitlines() if line.startswith("error: ")), str(error))
        plan.problem(f'the regular expression for "{name}" cannot be used: {cause.removeprefix("error: ")}', "fields")
