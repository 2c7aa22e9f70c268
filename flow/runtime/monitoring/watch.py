"""Two lookouts: for a flow in which nothing moves, and for a disk that is filling up."""

import logging
import shutil
import time
from collections.abc import Sequence

import trio

from flow.runtime.actors.actor import Actor
from flow.runtime.actors.control import Control
from flow.spec.settings import Settings
from flow.state.folder import Folder
from flow.units import format_duration, format_size

log = logging.getLogger("flow")

PATIENCE = 60.0


async def watch_for_stalls(actors: Sequence[Actor], control: Control) -> None:
    """Say who waits on whom. A flow that rests, is paused or waits politely for a host has nobody busy or blocked."""
    turns, stalled = -1, 0.0
    while True:
        await trio.sleep(PATIENCE)
        turns, before = sum(actor.turns.count for actor in actors), turns
        waits = [wait for actor in actors if (wait := _describe_wait(actor))]
        stalled = stalled + PATIENCE if turns == before and waits and not (control.paused or control.held) else 0.0
        if stalled:
            log.warning("nothing has moved for %s: %s", format_duration(stalled), "; ".join(waits))


def _describe_wait(actor: Actor) -> str | None:
    if actor.meter.activity == "blocked":
        full = dict.fromkeys(f'"{channel.edge.target}"' for channel in actor.outlet.channels if not channel.has_room)
        return f'"{actor.name}" waits for {" and ".join(full)} to take its rows'
    if actor.meter.activity == "busy":
        return f'"{actor.name}" is in one call, and has finished none for {format_duration(_quiet_for(actor))}'
    return None


def _quiet_for(actor: Actor) -> float:
    return time.monotonic() - actor.turns.last


class DiskWatch:
    def __init__(self, folder: Folder, settings: Settings, control: Control) -> None:
        self.used = 0
        self.free = 0
        self._folder = folder
        self._settings = settings
        self._control = control

    async def run(self) -> None:
        while True:
            await trio.sleep(1)
            await self.look()

    async def look(self) -> None:
        self.used, self.free = await trio.to_thread.run_sync(
            lambda: (self._folder.size(), shutil.disk_usage(self._folder.path).free)
        )
        reason = self._shortage()
        if bool(reason) != bool(self._control.held):
            log.warning("%s", f"the sources are paused: {reason}" if reason else "there is room again; going on")
        self._control.held = reason
        self._control.notify()

    def _shortage(self) -> str | None:
        limit = self._settings.max_disk
        if limit is not None and self.used >= limit:
            return (
                f"the state holds {format_size(self.used)}, and max_disk is {format_size(limit)}; "
                "raise it and run again, or end the round with `flow stop --finish`"
            )
        if self.free < self._settings.min_free:
            return f"the disk of {self._folder.path} has {format_size(self.free)} left, under min_free; make room"
        return None
