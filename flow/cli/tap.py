import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from flow.cli.arguments import Assignments, SpecFile, load
from flow.errors import suggest


def tap(
    spec: SpecFile,
    name: Annotated[str, typer.Argument(metavar="NAME", help='An operator, or one of its outputs: "web.errors".')],
    limit: Annotated[int | None, typer.Option("--limit", "-n", min=1, help="Exit after so many rows.")] = None,
    columns: Annotated[str | None, typer.Option(metavar="A,B", help="Print only these columns.")] = None,
    rate: Annotated[int, typer.Option(min=1, max=100_000, help="The most rows a second; the rest are skipped.")] = 100,
    assignments: Assignments = None,
) -> None:
    """Print an operator's last few rows, then a sample of those that follow, as JSON Lines. The flow never waits."""
    from flow.dashboard.client import NoSuchOutput
    from flow.spec.settings import state_folder

    chosen = [column.strip() for column in columns.split(",")] if columns else None
    try:
        with suppress(KeyboardInterrupt, BrokenPipeError):
            for row in islice(_rows(state_folder(load(spec, assignments)), name, rate), limit):
                print(_line(_only(chosen, row) if chosen else row), flush=True)
    except NoSuchOutput as refusal:
        raise typer.BadParameter(str(refusal), param_hint="NAME") from None


def _rows(state: Path, name: str, rate: int) -> Iterator[dict[str, Any]]:
    from flow.dashboard.client import messages

    operator, _, output = name.partition(".")
    skipped = 0
    try:
        for message in messages(state, "/api/tap", operator=operator, output=output or "main", rate=rate):
            yield from message["rows"]
            skipped += message["skipped"]
    finally:
        if skipped:
            print(f"{skipped:,} rows were skipped; a `write` operator keeps them all", file=sys.stderr)


def _only(columns: list[str], row: dict[str, Any]) -> dict[str, Any]:
    for column in columns:
        if column not in row:
            raise typer.BadParameter(
                f'the rows have no column "{column}"{suggest(column, row)}', param_hint="--columns"
            )
    return {column: row[column] for column in columns}


def _line(row: dict[str, Any]) -> str:
    """JSON leaves the second block of control characters as it is, and terminals obey those too."""
    return re.sub(
        "[\x7f-\x9f\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", json.dumps(row, ensure_ascii=False)
    )
