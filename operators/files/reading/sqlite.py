"""A table or view of an SQLite file."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl

import flow
from flow import suggest
from operators.files.reading.source import PIECE_BYTES, Cursor, Piece, Source, unreadable, widen
from operators.files.sql import quoted

_TYPES = {"null": pl.Null(), "integer": pl.Int64(), "real": pl.Float64(), "text": pl.String(), "blob": pl.Binary()}
_CASTS = {pl.Int64: "INTEGER", pl.Float64: "REAL", pl.String: "TEXT", pl.Binary: "BLOB"}
_FIRST_ROWS = 100
_MOST_ROWS = 50_000


class Sqlite(Source):
    def survey(self, file: Path) -> pl.Schema:
        """SQLite lets any column hold any type, so the values decide."""
        with _opened(file) as database:
            table = self._table(database, file)
            declared = dict(database.execute("SELECT name, upper(type) FROM pragma_table_xinfo(?)", (table,)))
            names = [column[0] for column in database.execute(f"SELECT * FROM {quoted(table)} LIMIT 0").description]
            kinds = ", ".join(f"group_concat(DISTINCT typeof({quoted(name)}))" for name in names)
            held = zip(names, database.execute(f"SELECT {kinds} FROM {quoted(table)}").fetchone(), strict=True)
            found = widen(pl.Schema({name: _TYPES[kind]}) for name, all in held for kind in (all or "null").split(","))
        flags = {name: pl.Boolean() for name in found if found[name] == pl.Int64 and declared.get(name) == "BOOLEAN"}
        return pl.Schema({**found, **flags})

    def read_file(self, file: Path, columns: Sequence[str], cursor: Cursor) -> Iterator[Piece]:
        found, size = self.survey(file), file.stat().st_size
        names = [name for name in columns if name in found] or found.names()[:1]
        schema = {name: pl.Int64() if found[name] in (pl.Boolean, pl.Null) else found[name] for name in names}
        values = ", ".join(f"CAST({quoted(name)} AS {_CASTS[type(kind)]})" for name, kind in schema.items())
        with _opened(file) as database:
            table = quoted(self._table(database, file))
            (height,) = database.execute(f"SELECT count(*) FROM {table}").fetchone()
            # Through an index, the order of the rows would depend on the columns that are read.
            query = database.execute(f"SELECT {values} FROM {table} NOT INDEXED LIMIT -1 OFFSET ?", (cursor.offset,))
            count = _FIRST_ROWS
            while fetched := query.fetchmany(count):
                rows = pl.DataFrame(fetched, schema=schema, orient="row")
                count = min(_MOST_ROWS, 1 + PIECE_BYTES * rows.height // (1 + int(rows.estimated_size())))
                cursor = replace(cursor, offset=cursor.offset + rows.height)
                yield Piece(rows, cursor, size * cursor.offset / max(height, 1))

    def _table(self, database: sqlite3.Connection, file: Path) -> str:
        listing = "SELECT name, type FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
        kinds: dict[str, str] = dict(database.execute(listing))
        if wanted := self.options.table:
            if wanted.lower() not in map(str.lower, kinds):
                raise flow.FlowError(f'{file} has no table "{wanted}"{suggest(wanted, kinds)}')
            return wanted
        if len(tables := [name for name, kind in kinds.items() if kind == "table"]) != 1:
            mend = f"; set `table` to one of {', '.join(kinds)}" if kinds else ""
            raise flow.FlowError(f"{file} has {len(tables)} tables{mend}")
        return tables[0]


@contextmanager
def _opened(file: Path) -> Iterator[sqlite3.Connection]:
    try:
        # Each call of an operator may come in another thread.
        with closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True, check_same_thread=False)) as db:
            yield db
    except sqlite3.Error as error:
        raise unreadable(file, error) from None
