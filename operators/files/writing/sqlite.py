"""A table in an SQLite file. It is changed in one transaction, so the file's other tables and users are undisturbed."""

import logging
import re
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import polars as pl

import flow
from operators.files.sql import quoted
from operators.files.writing.destination import Delivery, Destination
from operators.files.writing.values import flattened

_MARK = "/* written by flow */"
"""SQLite keeps the text of a CREATE TABLE, so this tells flow's tables from the user's."""

_SECONDS_FOR_LOCK = 60


class SqliteTable(Destination):
    def __init__(self, delivery: Delivery, state: flow.State, log: logging.Logger, table: str) -> None:
        super().__init__(delivery, state, log)
        self._table = table

    def exists(self) -> bool:
        if not self.target.exists():
            return False
        with _transaction(self.target) as database:
            return _is_there(database, self.target, self._table)

    def set_aside(self) -> None:
        aside = f"{self._table}_{time.time_ns()}"
        with _transaction(self.target) as database:
            database.execute(f"ALTER TABLE {quoted(self._table)} RENAME TO {quoted(aside)}")
        self.log.warning('the table "%s" was there before this flow\'s first round; it is now "%s"', self._table, aside)

    def add(self, rows: pl.DataFrame) -> None:
        self.state.spool("rows").append(rows)

    def deliver(self) -> None:
        spool, delivery = self.state.spool("rows"), self.delivery
        schema = spool.scan().collect_schema() if spool else delivery.schema
        write_table(self.target, self._table, spool, schema, delivery.round if delivery.adds else None)

    def stop(self) -> None:
        if self.delivery.is_first and (self.state.spool("rows") or not self.exists()):
            self.deliver()


def table_for(path: Path) -> str:
    """The default: the file's name, less any placeholders."""
    return re.sub(r"\W+", "_", re.sub(r"\{\w+}", "", path.stem)).strip("_") or "rows"


def check_table(path: Path, table: str) -> None:
    """Refuse early what `write_table` would. A file that is locked, or has a commit to roll back, must wait."""
    if not path.exists():
        return
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=0)) as database:
        try:
            with suppress(sqlite3.OperationalError):
                _is_there(database, path, table)
        except sqlite3.DatabaseError as error:
            raise flow.FlowError(f"{path}: {error}; move it away, or choose another path") from None


def write_table(path: Path, table: str, batches: Iterable[pl.DataFrame], schema: pl.Schema, round: int | None) -> None:
    """Replace the table's rows, or only those of one `round`."""
    name = quoted(table)
    columns = {column.name: _sql_type(column.dtype) for column in _storable(schema.to_frame())} or {"empty": "TEXT"}
    with _transaction(path) as database:
        _is_there(database, path, table)
        before = dict(database.execute("SELECT name, type FROM pragma_table_info(?)", (table,)))
        # Emptying a table, where that will do, keeps the indexes that the user has put on it.
        if not before or (round is None and list(before.items()) != list(columns.items())):
            database.execute(f"DROP TABLE IF EXISTS {name}")
            definitions = ", ".join(f"{quoted(column)} {type}" for column, type in columns.items())
            database.execute(f"CREATE TABLE {name} ({_MARK} {definitions})")
        else:
            for column in [column for column in columns if column not in before]:
                database.execute(f"ALTER TABLE {name} ADD COLUMN {quoted(column)} {columns[column]}")
            database.execute(f"DELETE FROM {name}" + ("" if round is None else f" WHERE round = {round:d}"))
        for batch in batches:
            names, marks = ", ".join(map(quoted, batch.columns)), ", ".join("?" * batch.width)
            database.executemany(f"INSERT INTO {name} ({names}) VALUES ({marks})", _storable(batch).iter_rows())


def _is_there(database: sqlite3.Connection, path: Path, table: str) -> bool:
    found = database.execute("SELECT sql FROM sqlite_schema WHERE name = ? COLLATE NOCASE", (table,)).fetchone()
    if found and _MARK not in found[0]:
        raise flow.FlowError(f'{path} has a table "{table}" that flow did not write; set `table` to another name')
    return found is not None


def _storable(rows: pl.DataFrame) -> pl.DataFrame:
    """Bytes stay bytes. Numbers that 64 bits may not hold exactly become text."""
    binary = [column for column in rows if column.dtype == pl.Binary]
    flat = flattened(rows.with_columns(pl.col(pl.Binary).is_null())).with_columns(binary)
    return flat.with_columns((pl.selectors.by_dtype(pl.UInt64, pl.Int128) | pl.selectors.decimal()).cast(pl.String))


def _sql_type(type: pl.DataType) -> str:
    if type.is_numeric():
        return "INTEGER" if type.is_integer() else "REAL"
    return "BOOLEAN" if type == pl.Boolean else "BLOB" if type == pl.Binary else "TEXT"


@contextmanager
def _transaction(path: Path) -> Iterator[sqlite3.Connection]:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=_SECONDS_FOR_LOCK, isolation_level=None)) as database:
            database.execute("BEGIN IMMEDIATE")
            yield database
            database.execute("COMMIT")
    except sqlite3.Error as error:
        raise flow.FlowError(f"{path} cannot be written: {error}; mend that, and run again") from None
