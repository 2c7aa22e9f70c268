"""One SQLite connection, always inside a transaction. A checkpoint is its commit, and a kill is its rollback."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flow.errors import StateError
from flow.state.migrations import FORMAT, STEPS

_OLDEST_SQLITE = (3, 33)
_APPLICATION = int.from_bytes(b"flow")
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE items (owner TEXT, key TEXT, value, PRIMARY KEY (owner, key));
    CREATE TABLE files (owner TEXT, name TEXT, path TEXT, length INTEGER, output INTEGER, PRIMARY KEY (owner, name));
    CREATE TABLE renames (source TEXT, target TEXT);
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


def damaged(folder: Path, cause: str) -> StateError:
    return StateError(f"the state in {folder} is damaged: {cause}; put back a copy of it, or start over with --fresh")


class Database:
    """Safe to share between threads. Read-only, it is a snapshot of the last checkpoint."""

    def __init__(self, path: Path, read_only: bool, may_create: bool) -> None:
        self._folder = path.parent
        self._lock = threading.Lock()
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise StateError(f"flow needs SQLite 3.33 or later, and this Python has {sqlite3.sqlite_version}")
        mode = "rwc" if may_create else "rw"
        with self._explained():
            self._connection = sqlite3.connect(
                f"{path.absolute().as_uri()}?mode={mode}", uri=True, isolation_level=None, check_same_thread=False
            )
            try:
                self._prepare(read_only, may_create)
            except BaseException:
                self._connection.close()
                raise

    def _prepare(self, read_only: bool, may_create: bool) -> None:
        execute = self._connection.execute
        if may_create and not execute("SELECT 1 FROM sqlite_schema").fetchall():
            execute("PRAGMA journal_mode = WAL")
            self._connection.executescript(_SCHEMA)
        if execute("PRAGMA application_id").fetchall() != [(_APPLICATION,)]:
            raise damaged(self._folder, "its database is empty or is not flow's")
        [(version,)] = execute("PRAGMA user_version").fetchall()
        if version > FORMAT:
            raise StateError(
                f"the state in {self._folder} has format {version}, from a newer version of flow (this one reads "
                f"format {FORMAT}); upgrade flow, or start over with --fresh"
            )
        execute("PRAGMA synchronous = FULL")
        execute("PRAGMA cache_size = -32000")
        execute("PRAGMA journal_size_limit = 16000000")
        execute(f"PRAGMA query_only = {read_only}")
        execute("BEGIN")
        if version < FORMAT:
            if read_only:
                self._go_on_with_a_copy()
            for step in range(version, FORMAT):
                STEPS[step](self._connection)
            self._connection.execute(f"PRAGMA user_version = {FORMAT}")

    def make_private(self) -> None:
        """Let a read-only database be written to, in a copy that nobody else sees."""
        with self._transaction():
            if self._connection.execute("PRAGMA query_only").fetchall() == [(1,)]:
                self._go_on_with_a_copy()

    def _go_on_with_a_copy(self) -> None:
        copy = sqlite3.connect("", isolation_level=None, check_same_thread=False)  # a file that SQLite deletes itself
        self._connection.backup(copy)
        self._connection.close()
        self._connection = copy
        copy.execute("BEGIN")

    def execute(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        with self._transaction():
            return self._connection.execute(sql, parameters).fetchall()

    def execute_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self._transaction():
            self._connection.executemany(sql, rows)

    def commit(self) -> None:
        with self._transaction():
            self._connection.execute("COMMIT")
            self._connection.execute("BEGIN")

    def close(self) -> None:
        """Drop whatever was not committed."""
        with self._lock:
            self._connection.close()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._lock, self._explained():
            # SQLite rolls back by itself on a full disk. A later statement would then commit on its own.
            if not self._connection.in_transaction:
                raise self._unwritable("an earlier write failed")
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise damaged(self._folder, str(error)) from None
            if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY):
                raise self._unwritable(str(error)) from None
            raise

    def _unwritable(self, cause: str) -> StateError:
        return StateError(
            f"cannot write the state in {self._folder}: {cause}; the last checkpoint is intact, so make room or "
            "mend the permissions, and run again"
        )
