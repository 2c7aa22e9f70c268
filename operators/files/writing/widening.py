"""CSV and TSV whose rows have outgrown the header. The file is written again, once, at the end of the round."""

from pathlib import Path

import polars as pl

from operators.files.writing.destination import Destination, beside, sync
from operators.files.writing.encoders import Delimited
from operators.files.writing.growing import check_header, chunks_of


class Widening(Destination):
    """New columns join the header at its end, so the earlier rows only lack their last values.

    The round's rows wait in the state. The earlier ones are in the history, or in a copy of what had grown so far.
    """

    def __init__(self, before: Destination, encoder: Delimited) -> None:
        super().__init__(before.placement, before.state, before.log)
        self._encoder = encoder

    def take_over(self) -> None:
        """The file that was growing is left as it is, since a kill before the next checkpoint goes back to it."""
        if growing := self.state.get("growing"):
            file = beside(self.target) if growing.endswith(".flow-part") else self.target
            for chunk in chunks_of(self.state.output(file)):
                self.state.segment("grown").append(chunk)
            self.state.release(file)

    def add(self, rows: pl.DataFrame) -> None:
        self.state.segment("round").append(self._encoder.encode(rows))

    def finish(self) -> None:
        """Opens the segments, as `build` may not change the state."""
        self.state.segment("grown")
        self.state.segment("round")

    def build(self) -> None:
        earlier = self.target if self.placement.adds else self.state.segment("grown").path
        if self.placement.adds:
            check_header(self.target, self.state.get("narrow header"), self._encoder)
        self._encoder.widen(earlier, self.state.segment("round").path, self.state.get("header"), self._wide)
        sync(self._wide)

    def commit(self) -> Path:
        if not self._wide.exists():  # removed by hand between two runs
            self.build()
        self.state.put("growing", None)
        self.state.drop_segment("grown")
        self.state.drop_segment("round")
        return self.publish(self._wide)

    def after_commit(self) -> None:
        beside(self.target).unlink(missing_ok=True)

    def stop(self) -> None:
        if self.may_show_unfinished:
            self.build()
            self.sign_unfinished(self._wide)
            self.state.publish(self._wide, self.target)

    @property
    def _wide(self) -> Path:
        return beside(self.target, "wide")
