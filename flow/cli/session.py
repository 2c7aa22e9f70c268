"""A run as the command line gives it: with signals, logs, progress and a closing summary."""

import logging
import os
import signal
import sys

import trio
from rich.console import Console

from flow.cli.logs import set_up_logging
from flow.cli.progress import show_progress, show_summary
from flow.runtime.actor import first_cause
from flow.runtime.run import Run, open_run
from flow.spec.compile import compile_spec
from flow.spec.spec import Spec

log = logging.getLogger("flow")


def run_in_terminal(spec: Spec, fresh: bool = False, offline: bool = False) -> None:
    console = Console(stderr=True)
    set_up_logging(console)
    # Operators compute in threads. By default each would keep the trio thread waiting 5 ms for every wake-up.
    sys.setswitchinterval(0.001)
    with open_run(compile_spec(spec), fresh, offline) as run:
        try:
            trio.run(_attend, run, console)
        except ExceptionGroup as errors:
            cause = first_cause(errors)
            raise cause from cause.__cause__
        finally:
            if run.is_restored:
                show_summary(run.status(), console)


async def _attend(run: Run, console: Console) -> None:
    async with trio.open_nursery() as nursery:
        await nursery.start(_obey_signals, run, console)
        nursery.start_soon(show_progress, run, console)
        await run.execute()
        nursery.cancel_scope.cancel()


async def _obey_signals(run: Run, console: Console, task_status: trio.TaskStatus[None]) -> None:
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        task_status.started()
        await anext(signals)
        log.info("stopping after a checkpoint; a second signal exits at once")
        run.stop()
        number = await anext(signals)
        console.show_cursor()
        os._exit(128 + number)
