"""A flow's progress: a live table on a terminal, a log line now and then elsewhere, and a summary at the end."""

import logging

import trio
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from flow.cli.logs import printable
from flow.runtime.run import Run
from flow.runtime.status import Status
from flow.units import format_duration

log = logging.getLogger("flow")

_SECONDS_BETWEEN_LINES = 10


async def show_progress(run: Run, console: Console) -> None:
    if console.is_terminal:
        with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:
            while True:
                live.update(progress_view(run.status()), refresh=True)
                await trio.sleep(0.5)
    while True:
        await trio.sleep(_SECONDS_BETWEEN_LINES)
        if run.state in ("running", "finishing"):
            status = run.status()
            log.info("round %d: %s", status["round"], ", ".join(map(_brief, status["operators"].items())))


def progress_view(status: Status) -> Group:
    table = _table("rows/s", "busy", "blocked", "done")
    for name, operator in status["operators"].items():
        done, total = operator["progress"] or (0, 0)
        rate = operator["rate_out"] or operator["rate_in"]
        shares = f"{operator['busy']:.0%}", f"{operator['blocked']:.0%}", f"{done / total:.0%}" if total else ""
        table.add_row(*_counts(name, operator), f"{rate:,.0f}", *shares)
    headline = f"{status['name']}: {status['state']}, round {status['round']}, {_elapsed(status)}"
    reason = [Text(printable(status["reason"]), style="yellow")] if status["reason"] else []
    return Group(Text(headline, style="bold"), *reason, table)


def show_summary(status: Status, console: Console) -> None:
    table = _table("busy")
    for name, operator in status["operators"].items():
        table.add_row(*_counts(name, operator), format_duration(operator["seconds"]["busy"]))
    ending = "; run it again to resume" if status["state"] == "stopped" else ""
    headline = f"{status['name']}: {status['state']} in round {status['round']}, after {_elapsed(status)}{ending}"
    console.print(Text(headline, style="bold"), table)
    for name, operator in status["operators"].items():
        if counts := [f"{key} {value:,.10g}" for key, value in sorted(operator["counts"].items()) if value]:
            console.print(Text(printable(f"{name}: {', '.join(counts)}"), style="dim"), soft_wrap=True)


def _table(*more: str) -> Table:
    table = Table("operator", "type", box=None, pad_edge=False)
    for heading in ("rows in", "rows out", "errors", *more):
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def _counts(name: str, operator: Status) -> list[str]:
    return [name, operator["type"], *(f"{operator[key]:,}" for key in ("rows_in", "rows_out", "errors"))]


def _brief(item: tuple[str, Status]) -> str:
    name, operator = item
    counts = [f"{operator[key]:,} {word}" for key, word in (("rows_in", "in"), ("rows_out", "out")) if operator[key]]
    errors = [f"{operator['errors']:,} errors"] if operator["errors"] else []
    return f"{name} {' / '.join(counts + errors) or 'waiting'}"


def _elapsed(status: Status) -> str:
    return format_duration(max(0.0, status["time"] - status["started"]))
