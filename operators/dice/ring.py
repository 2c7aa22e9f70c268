"""The ring: every present page's set of words, on disk, in blocks. New pages gather in a tail, the next block."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

import flow
from operators.dice.arrays import Mask
from operators.dice.block import Block
from operators.dice.frequencies import Frequencies
from operators.dice.indexing import Indexed, indexed, joined
from operators.dice.shelf import Shelved

MAX_POSTINGS = 3_000_000
"""A block of very long pages is closed before it has a window of them, once they have this many words between them."""

_TAIL = pl.Schema({"key": pl.String(), "url": pl.String(), "words": pl.List(pl.String)})


@dataclass
class Marks:
    """For each place of a block: whether its page is still in the ring, and whether this round has brought it."""

    present: Mask
    seen: Mask

    @classmethod
    def full(cls, width: int) -> "Marks":
        return cls(np.ones(width, bool), np.ones(width, bool))


@dataclass(frozen=True)
class Entry:
    """Where a page's last version is."""

    digest: str
    block: int
    place: int


@dataclass
class View:
    """The blocks by their numbers, in the order of a lap, as a search or a report reads them."""

    shelves: dict[int, Shelved]
    marks: dict[int, Marks]
    frequencies: Frequencies
    _loaded: tuple[int, Block] | None = None

    @property
    def pages(self) -> int:
        return sum(int(self.marks[number].present.sum()) for number in self.shelves)

    @property
    def width(self) -> int:
        """The places, vacant or not."""
        return sum(shelved.width for shelved in self.shelves.values())

    def block(self, number: int) -> Block:
        loaded = self._loaded
        if loaded is None or loaded[0] != number:
            loaded = self._loaded = number, self.shelves[number].block()
        return loaded[1].only(self.marks[number].present)

    def __iter__(self) -> Iterator[tuple[int, Block]]:
        return ((number, self.block(number)) for number in self.shelves)

    def add(self, number: int, shelved: Shelved) -> None:
        self.shelves[number] = shelved
        words, starts = shelved.vocabulary()
        self.frequencies.add(words, np.diff(starts))

    def remove(self, number: int) -> None:
        words, starts = self.shelves.pop(number).vocabulary()
        self.frequencies.add(words, -np.diff(starts))
        del self.marks[number]


class Ring:
    """A page that changes or leaves only vacates its place. `tidy` rewrites the blocks that have many such places."""

    def __init__(self, state: flow.State, window: int) -> None:
        self._state = state
        self._window = window
        state.sql("CREATE TABLE IF NOT EXISTS @pages (key TEXT PRIMARY KEY, digest, block, place) WITHOUT ROWID")
        state.sql("CREATE TABLE IF NOT EXISTS @blocks (number INTEGER PRIMARY KEY, offsets, width, marks)")
        self._tail = state.spool("tail", _TAIL)
        self._tail_number, self.tail_postings = state.get("tail", (0, 0))
        self.view = View({}, {self._tail_number: Marks.full(0)}, Frequencies())
        self._changed: set[int] = set()
        for number, offsets, width, marks in state.sql("SELECT * FROM @blocks ORDER BY number"):
            flags = np.unpackbits(np.frombuffer(marks, np.uint8), count=2 * width).view(bool)
            self.view.marks[number] = Marks(flags[:width], flags[width:])
            if offsets:
                self.view.add(number, Shelved(state.segment(f"block-{number}"), json.loads(offsets), width))

    @property
    def waiting(self) -> int:
        """The places in the tail."""
        return len(self._tail)

    @property
    def pages(self) -> int:
        return self.view.pages + int(self.view.marks[self._tail_number].present.sum())

    def save(self) -> None:
        for number in self._changed & self.view.marks.keys():
            marks, shelved = self.view.marks[number], self.view.shelves.get(number)
            flags = np.packbits(np.concatenate([marks.present, marks.seen])).tobytes()
            row = (number, shelved and json.dumps(shelved.offsets), len(marks.present), flags)
            self._state.sql("INSERT OR REPLACE INTO @blocks VALUES (?, ?, ?, ?)", row)
        if self._changed:
            self._state.put("tail", (self._tail_number, self.tail_postings))
        self._changed.clear()

    def start_round(self) -> None:
        for number, marks in self.view.marks.items():
            marks.seen[:] = False
            self._changed.add(number)

    def end_round(self) -> None:
        """The pages that this round did not bring leave."""
        for number, marks in self.view.marks.items():
            marks.present &= marks.seen
            self._changed.add(number)

    def find(self, keys: Sequence[str]) -> dict[str, Entry]:
        [(found,)] = self._state.sql(
            "SELECT json_group_array(json_array(p.key, digest, block, place)) "
            "FROM json_each(?) AS wanted JOIN @pages AS p ON p.key = wanted.value",
            (json.dumps(keys),),
        )
        entries = {key: Entry(*where) for key, *where in json.loads(found)}
        return {key: entry for key, entry in entries.items() if self.view.marks[entry.block].present[entry.place]}

    def see(self, entry: Entry) -> None:
        self.view.marks[entry.block].seen[entry.place] = True
        self._changed.add(entry.block)

    def was_seen(self, entry: Entry) -> bool:
        return bool(self.view.marks[entry.block].seen[entry.place])

    def vacate(self, entry: Entry) -> None:
        self.view.marks[entry.block].present[entry.place] = False
        self._changed.add(entry.block)

    def append(self, pages: pl.DataFrame) -> None:
        """Add rows of `key`, `digest`, `url` and `words` to the tail. Their keys are distinct."""
        self._state.sql(
            "INSERT OR REPLACE INTO @pages SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'), ?, ? + key "
            "FROM json_each(?)",
            (self._tail_number, self.waiting, json.dumps(pages.select("key", "digest").rows())),
        )
        self._tail.append(pages.select(*_TAIL))
        self.tail_postings += int(pages["words"].list.len().sum())
        marks, more = self.view.marks[self._tail_number], np.ones(pages.height, bool)
        marks.present, marks.seen = np.append(marks.present, more), np.append(marks.seen, more)
        self._changed.add(self._tail_number)

    def seal(self) -> None:
        """Make the tail a block."""
        self._shelve(indexed(self._tail))
        self._tail.clear()

    def tidy(self) -> bool:
        """Rewrite one block that is a quarter vacant, or join two that fit into one. Returns whether it did."""
        present = {number: int(self.view.marks[number].present.sum()) for number in self.view.shelves}
        for number, shelved in self.view.shelves.items():
            if present[number] <= 0.75 * shelved.width:
                self._rewrite([number])
                return True
        smallest = sorted(present, key=present.__getitem__)[:2]
        pages = sum(present[number] for number in smallest)
        postings = sum(self.view.shelves[number].postings for number in smallest)
        if fit := len(smallest) == 2 and pages <= self._window and postings <= MAX_POSTINGS:
            self._rewrite(sorted(smallest))
        return fit

    def with_tail(self) -> View:
        """All the pages, the tail's too, without writing anything."""
        view = View({}, self.view.marks, Frequencies())
        for number, shelved in self.view.shelves.items():
            view.add(number, shelved)
        if self.waiting:
            view.add(self._tail_number, Shelved.of(indexed(self._tail)))
        return view

    def _shelve(self, block: Indexed) -> None:
        number = self._tail_number
        self.view.add(number, Shelved.of(block, self._state.segment(f"block-{number}")))
        self._tail_number, self.tail_postings = number + 1, 0
        self.view.marks[number + 1] = Marks.full(0)
        self._changed |= {number, number + 1}

    def _rewrite(self, numbers: list[int]) -> None:
        """The tail is empty, so the new block can take its number."""
        kept, seen, vacated = [], [], {}
        for number in numbers:
            shelved, marks = self.view.shelves[number], self.view.marks[number]
            vacated[number] = shelved.pages()["key"].filter(~marks.present).to_list()
            if marks.present.any():
                kept.append(shelved.whole().only(marks.present))
                seen.append(marks.seen[marks.present])
            self.view.remove(number)
            self._state.sql("DELETE FROM @blocks WHERE number = ?", (number,))
            self._state.drop_segment(f"block-{number}")
        if kept:
            self._move(joined(kept), np.concatenate(seen))
        for number, keys in vacated.items():
            self._state.sql(
                "DELETE FROM @pages WHERE key IN (SELECT value FROM json_each(?)) AND block = ?",
                (json.dumps(keys), number),
            )

    def _move(self, block: Indexed, seen: Mask) -> None:
        self._state.sql(
            "UPDATE @pages SET block = ?, place = moved.key FROM json_each(?) AS moved WHERE @pages.key = moved.value",
            (self._tail_number, json.dumps(block.pages["key"].to_list())),
        )
        self.view.marks[self._tail_number] = Marks(np.ones(len(seen), bool), seen)
        self._shelve(block)
