"""How a CSV or TSV file is laid out: its separator, and the header under whatever title it has."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

import flow
from operators.files.formats import format_of
from operators.files.reading.cells import Grammar
from operators.files.reading.names import header_names
from operators.files.reading.options import ReadOptions
from operators.files.reading.source import Flaw
from operators.files.reading.text import LONGEST_ROW, Text

_SAMPLE_ROWS = 200
_SAMPLE_SIZE = 100_000
_MOST_TITLE_ROWS = 20
_MOST_COLUMNS = 5_000
_COMMENTS = re.compile(r"\A(?:# .*\n)*")
_NUMBER = re.compile(r"[-+]?\d[\d.,]*")


@dataclass(frozen=True)
class _Row:
    line: int
    values: list[str]
    """Empty if its quotes are misplaced."""
    next_line: int

    @property
    def width(self) -> int:
        """Without the empty cells at its end, with which spreadsheets pad rows."""
        return max((number for number, value in enumerate(self.values, 1) if value), default=0)

    @property
    def filled(self) -> int:
        return sum(map(bool, self.values))

    @property
    def has_numbers(self) -> bool:
        return any(map(_NUMBER.fullmatch, self.values))


@dataclass(frozen=True)
class Layout:
    grammar: Grammar
    typed: list[str]
    """The header's cells."""
    names: list[str]
    title_above: int | None = None
    """The header's line, if rows above it were taken for a title."""

    def rows(self, text: Text, columns: list[str]) -> tuple[pl.DataFrame, pl.Series, list[Flaw]]:
        """Take the whole rows from the block. Returns their values as text, their lines, and the malformed ones."""
        rows = self.grammar.split(text.block, text.cursor.line, text.is_over)
        if rows.is_empty() and len(text.block) > LONGEST_ROW:  # the quote is not going to close
            rows = self.grammar.split(text.block[: text.block.index("\n") + 1], text.cursor.line, is_last=True)
        text.advance(int(rows["raw"].str.len_chars().sum()))
        cells, width = pl.col("cells"), len(self.names)
        spare = cells.list.slice(width).list.eval(self.grammar.value(pl.element()).is_not_null()).list.any()
        rows = rows.filter(~pl.col("is_blank")).with_columns(fits=(cells.list.len() >= width) & ~spare)
        bad = rows.filter(pl.col("fits").ne_missing(True)).select("line", "raw", cells.list.len())
        flaws = [Flaw(f"{text.path}:{line}", self._fault(raw, count)) for line, raw, count in bad.iter_rows()]
        rows, positions = rows.filter("fits"), {name: position for position, name in enumerate(self.names)}
        found = rows.select(cells.list.get(positions[name]).alias(name) for name in columns)
        return found.select(self.grammar.value(pl.all()).name.keep()), rows["line"], flaws

    def _fault(self, raw: str, count: int | None) -> str:
        shown = repr(raw[:200].removesuffix("\n"))
        if count is None:
            return f"a quote is not closed, or text follows it, in {shown}; mend the row, or set quotes = false"
        mend = f"put quotes around a value that holds {self.grammar.separator!r}"
        mend = mend if count > len(self.names) else "add the missing ones, even if they are empty"
        return f"the header has {len(self.names)} columns but this row has {count}: {shown}; {mend}"


def read_layout(text: Text, options: ReadOptions) -> Layout:
    """Find the layout, and move the text's cursor to the first row of data."""
    text.extend(_SAMPLE_SIZE)
    while isinstance(options.header, int) and text.cursor.line < options.header and text.block:
        _skip_to(text, options.header)
        text.extend(_SAMPLE_SIZE)
    usual = "\t" if (options.format or format_of(text.path)) == "tsv" else ","
    grammars = [Grammar(mark, options.quotes) for mark in dict.fromkeys(options.separator or usual + ",;\t|")]
    grammar, rows = max(((grammar, _sample(text, grammar)) for grammar in grammars), key=lambda pair: _fit(pair[1]))
    if isinstance(options.header, list):
        text.advance(len(_COMMENTS.findall(text.block)[0]))
        return Layout(grammar, options.header, header_names(options.header))
    if not rows:
        return Layout(grammar, [], [])
    header = rows[0] if options.header else _header(rows)
    if not options.header:
        _check_single_column(header, rows, text.path)
    typed = [value.strip() for value in header.values[: header.width]]
    _check(typed, f"{text.path}:{header.line}", is_chosen=bool(options.header))
    _skip_to(text, header.next_line)
    return Layout(grammar, typed, header_names(typed), None if header is rows[0] else header.line)


def _sample(text: Text, grammar: Grammar) -> list[_Row]:
    rows = grammar.split(text.block, text.cursor.line, text.is_over)
    if rows["is_blank"].all():
        rows = grammar.split(text.block, text.cursor.line, is_last=True)
    rows = rows.filter(~pl.col("is_blank")).head(_SAMPLE_ROWS)
    values = pl.col("cells").list.eval(grammar.value(pl.element()).fill_null(""))
    return [
        _Row(line, cells or [], line + raw.count("\n"))
        for line, cells, raw in rows.select("line", values, "raw").rows()
    ]


def _usual_count(rows: list[_Row]) -> int:
    counts = Counter(len(row.values) for row in rows)
    return max(counts, key=lambda count: (counts[count], count), default=0)


def _fit(rows: list[_Row]) -> tuple[float, bool]:
    """How well a separator fits: the share of rows that are as long as the header, and whether that is the top row."""
    if not rows or (header := _header(rows)).width < 2:
        return 0.5, True  # a single column, which yields to any separator that most rows agree on
    share = sum(len(row.values) == len(header.values) or row.width == header.width for row in rows) / len(rows)
    is_top = header is rows[0]
    return share + 0.5 * is_top, is_top


def _header(rows: list[_Row]) -> _Row:
    """The first row that is no title, comment or row of group names."""
    widest = max(row.width for row in rows)
    top = [row for row in rows[:_MOST_TITLE_ROWS] if not _is_remark(row, widest)] or rows
    for number, row in enumerate(top[1:], 1):
        if row.width == widest and all(above.filled < widest for above in top[:number]):
            is_after_gap = row.line > top[number - 1].next_line and top[number - 1].width < widest
            names_numbers = row.filled == widest and not row.has_numbers and any(r.has_numbers for r in top[number:])
            if is_after_gap or (names_numbers and top[number - 1].filled < widest - 1):
                return row
    if _usual_count(top if len(rows) <= _MOST_TITLE_ROWS else rows) < 2:
        return top[0]
    return next((row for row in top if row.width > 1), top[0])


def _is_remark(row: _Row, widest: int) -> bool:
    """A comment, or the line by which Excel is told the separator."""
    first = row.values[0] if row.values else ""
    return first.startswith("sep=") or (first.startswith("# ") and (row.width != widest or widest == 1))


def _check_single_column(header: _Row, rows: list[_Row], path: Path) -> None:
    """Over one column, a title differs from a header only in having several words and a gap below."""
    below = rows[rows.index(header) + 1 :]
    if len(below) < 2 or header.width != 1 or " " not in header.values[0]:
        return
    if below[0].line > header.next_line and below[1].line == below[0].next_line:
        raise flow.FlowError(
            f"{path}:{header.line}: {header.values[0][:60]!r} may be the header, or a title above it; "
            f"remove the title or the blank line under it, or set header = {header.line} or header = {below[0].line}"
        )


def _check(typed: list[str], place: str, is_chosen: bool) -> None:
    if not typed:
        raise flow.FlowError(f"{place}: a quote in the header is not closed; mend it, or set quotes = false")
    if len(typed) > _MOST_COLUMNS:
        raise flow.FlowError(f"{place}: the header has {len(typed):,} columns, and the limit is {_MOST_COLUMNS:,}")
    if not is_chosen and all(map(_NUMBER.fullmatch, typed)):
        raise flow.FlowError(
            f"{place}: this line holds only numbers, so the header seems to be missing; add one, or name the columns, "
            'as in header = ["start", "end"], or set `header` to the number of its line'
        )


def _skip_to(text: Text, line: int) -> None:
    ends = [end.end() for end in islice(re.finditer("\n", text.block), line - text.cursor.line)]
    text.advance(ends[-1] if ends else 0)
