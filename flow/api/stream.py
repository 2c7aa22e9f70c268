"""Frames on their way from a running flow to the program that reads them."""

import threading
from collections.abc import Iterator
from typing import Annotated, Any, Self

import polars as pl
import trio

from flow.api.running import Running
from flow.operator import Operator
from flow.options import Options, Tuning
from flow.plan import Plan

_PATIENCE = 0.05


class Handover:
    """Passes one frame at a time. It counts as read only when the reader comes back for the next."""

    def __init__(self) -> None:
        self.frame = pl.DataFrame()
        self.offered = threading.Event()
        self.read = threading.Semaphore(0)

    def offer(self, frame: pl.DataFrame) -> None:
        self.frame = frame
        self.offered.set()

    def give_round(self, number: int, rows: pl.DataFrame) -> None:
        self.offer(rows)
        self.read.acquire()


class Hand(Operator):
    """Gives each batch to a reader, and holds the flow back, but not its checkpoints, until it has been read."""

    type_name = "hand"

    class Options(Options):
        handover: Annotated[Any, Tuning]

    options: Options

    def plan(self, plan: Plan) -> None:
        plan.need(*plan.input.usual)
        self._shape = plan.input

    def restore(self) -> None:
        self._batch = self.state.spool("batch")
        self._is_offered = False

    def start_round(self) -> None:
        self._batch.clear()

    def take(self, port: str, batch: pl.DataFrame) -> None:
        self._batch.append(self._shape.without_padding(batch))

    def work(self) -> bool:
        handover: Handover = self.options.handover
        if self._batch and not self._is_offered:
            handover.offer(self._batch.scan().collect())
            self._is_offered = True
        if self._is_offered and handover.read.acquire(timeout=_PATIENCE):
            self._batch.clear()
            self._is_offered = False
        return self._is_offered


class Stream:
    """Frames from a running flow, for `for`, or under trio for `async for`. Get one from `Flow.stream`.

    Leaving its `with` or `async with` block, or breaking out of a plain `for`, stops the flow with a checkpoint.
    """

    def __init__(self, running: Running, handover: Handover) -> None:
        self.running = running
        self._handover = handover
        self._is_lent = False

    def __iter__(self) -> Iterator[pl.DataFrame]:
        with self:
            while self._goes_on():
                if self._handover.offered.wait(_PATIENCE):
                    yield self._lend()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> pl.DataFrame:
        while self._goes_on():
            if await trio.to_thread.run_sync(self._handover.offered.wait, _PATIENCE):
                return self._lend()
        raise StopAsyncIteration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.running.__exit__()
        self._handover.read.release()  # frees a thread that was left waiting with a round

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(self.__exit__)

    def _lend(self) -> pl.DataFrame:
        self._handover.offered.clear()
        self._is_lent = True
        return self._handover.frame

    def _goes_on(self) -> bool:
        """Raises the run's failure, if it has failed."""
        if self._is_lent:
            self._is_lent = False
            self._handover.read.release()
        try:
            self.running.wait(0)
        except TimeoutError:
            return True
        return False
