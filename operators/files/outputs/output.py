"""The target of a `write`, and the calls that every kind of output answers."""

import logging
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import polars as pl

import flow
from flow import explain
from operators.files.locations import Url, url_in
from operators.files.ownership import duplicate
from operators.files.sinks.bodies import BodiesSink
from operators.files.sinks.sqlite import SqliteSink, table_for
from operators.files.writing.committed import CommittedRound
from operators.files.writing.options import SINK_OPTIONS, OutputFormat, WriteOptions, output_format
from operators.files.writing.selection import Selection

_LOCAL_SINKS: dict[OutputFormat, type[flow.Sink]] = {"sqlite": SqliteSink, "files": BodiesSink}


@dataclass(frozen=True)
class WriteTarget:
    folder: Path
    """The spec's. Paths are stored relative to it, so that a project can be moved."""
    url: Url | None
    template: str
    """The path with its placeholders: relative to `folder`, "-", or a URL without its secrets."""
    format: OutputFormat | None
    table: str
    sink: flow.Sink | None

    @property
    def identity(self) -> str:
        return ":".join([self.template, self.format or "", self.table])

    @property
    def pattern(self) -> str:
        return "".join(part for part in ("{round}", "{date}") if part in self.template)

    def file(self, round: CommittedRound) -> str:
        return round.fill_in(self.template)

    def path(self, file: str) -> Path:
        # Renaming a file over a symbolic link would replace the link.
        return Path(os.path.abspath(self.folder / file)).resolve()


class Output:
    """Its calls follow the operator's. All that it must remember is in the state, as a kill may come between two."""

    accumulates = False
    """Rounds pile up at the receiver, so the same rows must not be sent as news twice."""

    def __init__(
        self, operator: flow.Operator, options: WriteOptions, target: WriteTarget, selection: Selection
    ) -> None:
        self.operator = operator
        self.options = options
        self.target = target
        self.selection = selection
        self.is_closed = False

    @property
    def state(self) -> flow.State:
        return self.operator.state

    def plan(self, plan: flow.Plan) -> None:
        raise NotImplementedError

    def start(self, round: CommittedRound) -> None:
        """Discard what an unfinished round has left, also under another path."""
        if growing := self.state.get("growing"):
            file = Path(os.path.abspath(self.target.folder / growing))
            self.state.release(file)
            # What grew under a path that has since been edited is the user's to keep.
            if self.state.get("key") == self.target.identity or file.name.endswith(".flow-part"):
                file.unlink(missing_ok=True)
        self.state.put("key", self.target.identity)
        self.state.put("growing", None)
        self.state.drop_segment("round")
        self.state.drop_segment("grown")
        self.state.spool("rows").clear()

    def add(self, round: CommittedRound, rows: pl.DataFrame) -> None:
        raise NotImplementedError

    def drop_repeat(self, round: CommittedRound) -> bool:
        """The round's rows are those of the last. Leave them out if they would be added to those, and say so."""
        raise NotImplementedError

    def finish(self, round: CommittedRound) -> None:
        """All rows are in."""

    def build(self, round: CommittedRound) -> None:
        """The slow part, which leaves the state alone."""

    def commit(self, round: CommittedRound) -> CommittedRound:
        """Returns what is to be remembered of the round."""
        return round

    def after_commit(self, round: CommittedRound) -> None:
        """This may be called again, and must then add nothing twice."""

    def deliver(self, round: CommittedRound) -> None:
        """The round's turn in the queue has come."""

    def stop(self, round: CommittedRound) -> None:
        """Leave a valid file of the first round so far."""

    def written(self, round: CommittedRound) -> pl.DataFrame | pl.LazyFrame:
        """What the output holds, where that is cheap to tell."""
        return pl.DataFrame()

    def command_argument(self, round: CommittedRound) -> str:
        if round.has_copy:
            return str(self._copy_of(round))
        file = self.target.file(round) if round.spool else round.file
        return file if url_in(file) else str(self.target.path(file))

    def keep_for_command(self, round: CommittedRound) -> None:
        """Keep the round's file, which is about to be replaced, for the command that has yet to read it."""
        if (file := self.target.path(round.file)).exists():
            copy = self._copy_of(round)
            copy.parent.mkdir(exist_ok=True)
            copy.unlink(missing_ok=True)
            duplicate(file, copy)
            round.has_copy = True

    def forget(self, round: CommittedRound) -> None:
        """The round has been delivered."""
        if round.spool:
            self.state.drop_spool(round.spool)
        if round.has_copy:
            shutil.rmtree(self._copy_of(round).parent, ignore_errors=True)

    def _copy_of(self, round: CommittedRound) -> Path:
        file = self.target.path(round.file)
        return file.parent / f".flow-waiting-{round.signature.delivery}" / file.name


def plan_target(plan: flow.Plan, options: WriteOptions, log: logging.Logger) -> WriteTarget:
    """Raises `FlowError`."""
    path, format = options.path, None
    kind: type[flow.Sink] | None
    if isinstance(path, Url):
        url, template, kind = path, str(path), _sink_for(path.scheme)
        if "format" in kind.takes:
            format = output_format(Path(template), options.format)
    else:
        url, template = None, os.path.relpath(path, plan.folder)
        format = output_format(path, options.format or ("csv" if template == "-" else None))
        kind = _LOCAL_SINKS.get(format)
    if unknown := re.search(r"\{(?!round}|date})[^{}/]*}", re.sub(r"\$\{\w+}", "", template)):
        raise flow.FlowError(f"the path has {unknown[0]}, but only {{round}} and {{date}} are filled in")
    if template == "-" and (kind or format == "parquet" or options.command):
        raise flow.FlowError("standard output takes only text or WARC, and no `command`; name a file")
    taken = {*(kind.takes if kind else ()), *(() if url else ["format"])}
    for name in sorted(SINK_OPTIONS.keys() & options.model_fields_set - taken):
        plan.problem(f"`{name}` is for {SINK_OPTIONS[name]}, and this is {url.scheme if url else format}", name)
    table = options.table or ("" if url else table_for(Path(template)))
    sink = kind(path.text if isinstance(path, Url) else str(path), options, log) if kind else None
    return WriteTarget(plan.folder, url, template, format, table, sink)


def _sink_for(scheme: str) -> type[flow.Sink]:
    sinks = flow.registered("sinks")
    if scheme not in sinks:
        known = ", ".join(f"{name}://" for name in sinks)
        raise flow.FlowError(f"no sink is installed for {scheme}://; name a file, or one of {known}")
    try:
        kind: type[flow.Sink] = sinks[scheme].load()
    except Exception as error:
        raise flow.FlowError(f"the sink for {scheme}:// cannot be loaded: {explain(error)}") from None
    return kind
