"""The `flow` command."""

import logging
import os
import sys
from collections.abc import Callable

import typer

from flow.cli import check, demo, graph, init, operators, run, schema, status, stop, tap, top
from flow.errors import FlowError, SpecError, format_traceback
from flow.registry import registered
from flow.runtime.workers.tuning import tune_process

app = typer.Typer(
    help="Crawl the web and mine it while the crawl runs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

COMMANDS: list[Callable[..., None]] = [
    run.run,
    demo.demo,
    init.init,
    check.check,
    operators.operators,
    schema.schema,
    graph.graph,
    status.status,
    top.top,
    tap.tap,
    stop.stop,
]


def main() -> None:
    tune_process()
    for command in [*COMMANDS, *(point.load() for point in registered("commands").values())]:
        app.command()(command)
    code = _call()
    logging.shutdown()
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except BrokenPipeError:
            break
    # A stopped operator's thread may still be computing, and the interpreter cannot safely wind down around it.
    os._exit(code)


def _call() -> int:
    try:
        app(prog_name="flow")
    except SystemExit as exit:
        return exit.code if isinstance(exit.code, int) else 0
    except SpecError as error:
        print(error, file=sys.stderr)
        return 2
    except FlowError as error:
        cause = error.__cause__
        if cause and not isinstance(cause, FlowError | OSError):  # a bug in an operator, whose author needs the place
            sys.stderr.write(format_traceback(cause))
        print(f"flow: {error}", file=sys.stderr)
        return 1
    return 0
