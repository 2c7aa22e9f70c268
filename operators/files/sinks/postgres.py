"""A table in PostgreSQL. A round is one transaction, which also notes that the round has arrived."""

import logging
import selectors
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import polars as pl

import flow
from operators.files.locations import Url
from operators.files.postgres import connect, settings
from operators.files.sinks.postgres_copy import BINARY_END, BINARY_START, BINARY_TYPES, binary_rows, csv_rows
from operators.files.sinks.postgres_views import remaking_statements
from operators.files.sinks.tables import BOOKKEEPING, SqlTable, TableNote
from operators.files.sql import quoted

if TYPE_CHECKING:
    import psycopg

_SEND_BYTES = 500_000
_NUMBERS = {"bigint", "double precision", "numeric"}
_TYPES: dict[object, str] = {
    pl.Boolean: "boolean",
    pl.Binary: "bytea",
    pl.Date: "date",
    pl.Time: "time without time zone",
    pl.Datetime: "timestamp with time zone",
    pl.Duration: "double precision",
    **dict.fromkeys([pl.UInt64, pl.Int128, pl.UInt128, pl.Decimal], "numeric"),
}


class PostgresSink(flow.Sink):
    takes = frozenset({"table", "key", "take_over"})

    def plan(self, plan: flow.Plan, columns: flow.Shape) -> None:
        plan.require("psycopg", "postgres", "path")
        settings(Url(self.url))
        if not self.options.table:
            plan.refuse('PostgreSQL needs the option "table"', "path")
        if any(not 0 < len(part.encode()) <= PostgresTable.longest_name for part in self.options.table.split(".", 1)):
            plan.refuse(f"a name in PostgreSQL has from 1 to {PostgresTable.longest_name} bytes", "table")

    def deliver(self, delivery: flow.Delivery) -> None:
        url = Url(delivery.url)
        with connect(url) as connection:
            PostgresTable(connection, url, self.options.table, self.log).write(delivery, self.options.take_over)


class PostgresTable(SqlTable):
    row_id = "ctid"
    longest_name = 63
    reserved_names = frozenset({"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"})

    def __init__(self, connection: "psycopg.Connection[Any]", url: Url, table: str, log: logging.Logger) -> None:
        self._connection = connection
        *schema, name = table.split(".", 1)
        if not schema:
            query = "SELECT nspname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE pg_class.oid = "
            [schema] = self.execute(f"SELECT coalesce(({query} to_regclass(%s)), current_schema())", [quoted(name)])
        super().__init__(f"{quoted(schema[0] or 'public')}.", name, f'the table "{table}" in {url}', log)
        self._notes = self.prefix + BOOKKEEPING
        # The transaction of a flow that was killed may still be committing.
        self._lock(self.sql_name)
        # A statement that waits for a user's lock would make every later reader wait too.
        self.execute("SET LOCAL lock_timeout = '10s'")

    def execute(self, statement: str, parameters: Sequence[object] = ()) -> list[Any]:
        """A statement with parameters must hold no user's name, as a % in that would be taken for one."""
        cursor = self._connection.execute(statement.encode(), parameters or None, prepare=False)
        return cursor.fetchall() if cursor.description else []

    def column_types(self) -> dict[str, str]:
        columns = "FROM pg_attribute WHERE attrelid = to_regclass(%s) AND attnum > 0 AND NOT attisdropped"
        return dict(self.execute(f"SELECT attname, format_type(atttypid, atttypmod) {columns}", [self.sql_name]))

    def sql_type(self, type: pl.DataType) -> str:
        other = "bigint" if type.is_integer() else "double precision" if type.is_float() else "text"
        return "jsonb" if type.is_nested() else _TYPES.get(type.base_type(), other)

    def fit_type(self, name: str, present: str, is_own: bool, delivery: flow.Delivery) -> str | None:
        """A column that the user made keeps its type, and the server refuses a value that does not fit."""
        import psycopg

        if not is_own:
            return None
        wanted, column = self.sql_type(delivery.schema[name]), quoted(name)
        is_empty = not self.has_rows(f"WHERE {column} IS NOT NULL")
        common = "numeric" if {present, wanted} <= _NUMBERS else "text"
        if wanted == "double precision" and present == "bigint" and not self.has_rows(f"WHERE abs({column}) > 2^53"):
            common = wanted
        elif wanted == "bigint" and present == "double precision" and not _has_large_integers(delivery, name):
            common = present
        if common == "text" and (is_empty or (present == "text" and delivery.key)):
            # No old value is to be kept. But a view may not work with the new type, or an old value not convert.
            with suppress(psycopg.Error, flow.FlowError), self._connection.transaction():
                return self._change_type(name, wanted)
        return present if common == present else self._change_type(name, common)

    def load(self, table: str, delivery: flow.Delivery) -> None:
        if not delivery.rows:
            return
        present, types = self.column_types(), [self.sql_type(type) for type in delivery.schema.dtypes()]
        is_binary = set(types) <= BINARY_TYPES and types == [present[name] for name in delivery.schema]
        names, format = ", ".join(map(quoted, delivery.schema)), "binary" if is_binary else "csv"
        pieces = (binary_rows(batch, types) if is_binary else csv_rows(batch) for batch in delivery.batches)
        with self._connection.cursor().copy(f"COPY {table} ({names}) FROM STDIN (FORMAT {format})".encode()) as copy:
            copy.write(BINARY_START * is_binary)
            for piece in _made_ahead(pieces):
                for start in range(0, len(piece), _SEND_BYTES):
                    copy.write(memoryview(piece)[start : start + _SEND_BYTES])
                    self._flush()
            copy.write(BINARY_END * is_binary)

    def prepare_for_joins(self, table: str, key: str) -> None:
        self.execute(f"ANALYZE {table} ({key})")

    def any_differs(self, columns: Sequence[str]) -> str:
        types = self.column_types()
        values = [quoted(name) + "::text" * (types[name] in ("json", "xml")) for name in columns]  # these have no "="
        return f"({' OR '.join(f'stored.{value} IS DISTINCT FROM incoming.{value}' for value in values)})"

    def stamp(self) -> str:
        """The number of this transaction, which each row that it wrote bears."""
        return str(self.execute("SELECT txid_current()")[0][0] % 2**32)

    def differs_from(self, stamp: str) -> bool:
        return self.has_rows(f"WHERE NOT xmin = '{int(stamp)}'::xid")

    def read_note(self) -> TableNote | None:
        if not self._exists(self._notes):
            return None
        query = f"SELECT note FROM {self._notes.replace('%', '%%')} WHERE name = %s::regclass"
        return next((TableNote.loads(text) for (text,) in self.execute(query, [self.sql_name])), None)

    def write_note(self, note: TableNote) -> None:
        """A regclass follows a table that is renamed or restored, but does not match a new one of its name."""
        if not self._exists(self._notes):
            self._lock(self._notes)
            self.execute(f"CREATE TABLE IF NOT EXISTS {self._notes} (name regclass PRIMARY KEY, note text NOT NULL)")
        self.execute(
            f"INSERT INTO {self._notes.replace('%', '%%')} VALUES (%s::regclass, %s) "
            "ON CONFLICT (name) DO UPDATE SET note = excluded.note",
            [self.sql_name, note.dumps()],
        )

    def _change_type(self, name: str, type: str) -> str:
        column = quoted(name)
        before, after = remaking_statements(self.execute, self.sql_name, name)
        change = f"ALTER TABLE {self.sql_name} ALTER COLUMN {column} TYPE {type} USING {column}::text::{type}"
        for statement in [*before, change, *after]:
            self.execute(statement)
        return type

    def _flush(self) -> None:
        """Left alone, libpq keeps in memory all that the server has yet to read."""
        connection = self._connection.pgconn
        with selectors.DefaultSelector() as selector:
            selector.register(connection.socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
            while connection.flush():
                selector.select()
                connection.consume_input()

    def _exists(self, table: str) -> bool:
        return bool(self.execute("SELECT to_regclass(%s) IS NOT NULL", [table])[0][0])

    def _lock(self, name: str) -> None:
        self.execute("SELECT pg_advisory_xact_lock(hashtext('flow'), hashtext(%s))", [name])


def _has_large_integers(delivery: flow.Delivery, name: str) -> bool:
    """Such as a float cannot hold."""
    return any((batch[name].cast(pl.Int128).abs() > 2**53).any() for batch in delivery.batches)


def _made_ahead(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """The next piece is made while the server reads this one."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, pieces, None)
        while (piece := coming.result()) is not None:
            coming = thread.submit(next, pieces, None)
            yield piece
