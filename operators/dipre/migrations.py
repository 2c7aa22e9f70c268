"""Steps from each older form of the stored state to the next. The names in them are frozen."""

import flow
from operators.dipre.relation import kind_of, lot_of


def from_1_to_2(state: flow.State) -> None:
    """Pages get versions and kinds. Their copies stay, and the word index is made anew when it is first needed."""
    state.sql("CREATE TABLE IF NOT EXISTS @pages (id INTEGER PRIMARY KEY, url TEXT UNIQUE, number UNIQUE, digest)")
    for column in ("version", "kind", "lot"):
        state.sql(f"ALTER TABLE @pages ADD COLUMN {column}")
    last = 0
    while rows := state.sql("SELECT id, url FROM @pages WHERE id > ? ORDER BY id LIMIT 10000", [last]):
        changes = [(kind_of(url), lot_of(url), id) for id, url in rows]
        state.sql_many("UPDATE @pages SET version = id, kind = ?, lot = ? WHERE id = ?", changes)
        last = rows[-1][0]
    state.put("last version", last)
    state.sql("DROP TABLE IF EXISTS @words")
