"""Holds the sources back while the disk is nearly full."""

import logging
import shutil

import trio

from flow.runtime.actors.control import Control
from flow.spec.settings import Settings
from flow.state.folder import Folder
from flow.units import format_size

log = logging.getLogger("flow")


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
