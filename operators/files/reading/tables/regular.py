"""Regular CSV: rows that are complete, not blank, and without spaces around their values."""

from collections.abc import Sequence
from itertools import pairwise

import polars as pl

from flow.tables import Dialect
from operators.files.reading.tables.notations import NOTHING
from operators.files.reading.tables.table_file import ColumnTypes

_MOST_COLUMNS = 300
"""With more, the expression for a row outgrows Polars' limit."""


def regular_size(block: bytes, dialect: Dialect, patterns: Sequence[str | None]) -> int:
    """The length of the block's regular start, in which each cell is empty or matches its pattern. None is any text."""
    if len(patterns) > _MOST_COLUMNS:
        return 0
    separator, has_quotes = rf"\x{ord(dialect.separator):02x}", dialect.quotes and b'"' in block
    filled = [_cell(pattern, separator, has_quotes) for pattern in patterns]
    cells = [f"{cell}?" for cell in filled]
    sure = [number for number, pattern in enumerate(patterns) if pattern != NOTHING] or [0]
    # A row is not blank if the first or the last of its columns with values has one.
    forms = ([*cells[:number], filled[number], *cells[number + 1 :]] for number in {sure[0], sure[-1]})
    rows = rf"\A(?:(?:{'|'.join(map(separator.join, forms))})\n)*"
    try:
        if has_quotes:
            return int(pl.Series([block]).cast(pl.String).str.extract(rows, 0).str.len_bytes().item())
        # Every line is a row, so Polars can match several parts at once.
        step = len(block) // pl.thread_pool_size() + 1
        cuts = {0, *(block.find(b"\n", at) + 1 for at in range(step, len(block), step)), len(block)}
        parts = [pl.first().bin.slice(start, end - start).alias(str(start)) for start, end in pairwise(sorted(cuts))]
        matches = (
            pl.Series([block]).to_frame().select(part.cast(pl.String).str.contains(rf"{rows}\z") for part in parts)
        )
        return len(block) * all(matches.row(0))
    except pl.exceptions.PolarsError:  # it is not all UTF-8
        return 0


def unpadded(block: bytes, dialect: Dialect) -> bytes:
    """Without the spaces around values. That is right if the result is regular, as its quotes are then in pairs."""
    if dialect.separator == " ":
        return block
    parts = block.split(b'"') if dialect.quotes else [block]
    outside = b'"'.join(parts[::2]).lstrip(b" ")
    for edge in (dialect.separator.encode(), b"\n"):
        outside = outside.replace(edge + b" ", edge)
        if edge + b" " in outside or b" " + edge in outside:
            outside = edge.join([value.strip(b" ") for value in outside.split(edge)])
    parts[::2] = outside.split(b'"') if dialect.quotes else [outside]
    return b'"'.join(parts)


def read_regular(
    block: bytes, dialect: Dialect, names: Sequence[str], types: ColumnTypes, missing: list[str]
) -> pl.DataFrame:
    """The columns in `types`, of those that the block has."""
    # A header keeps Polars from taking the first value for the mark of a compressed file.
    header = dialect.separator.join(map(str, range(len(names)))) + "\n"
    rows = pl.read_csv(
        header.encode() + block,
        separator=dialect.separator,
        quote_char='"' if dialect.quotes and b'"' in block else None,
        schema={str(number): types.get(name, pl.String()) for number, name in enumerate(names)},
        columns=[number for number, name in enumerate(names) if name in types],
        null_values=["", *missing] if missing or b'"' in block else None,
    )
    return rows.rename(lambda number: names[int(number)])


def _cell(pattern: str | None, separator: str, has_quotes: bool) -> str:
    """A value. The survey must see every quoted line break between tabs, since that may be a stray quote's work."""
    if pattern:
        return f'(?:{pattern}|"{pattern}")' if has_quotes else f"(?:{pattern})"
    special = separator + r"\n" + '"' * has_quotes
    edge = rf"[^{special} \t\xa0\x1a]"
    inside = r'[^"\t\n]' if separator == r"\x09" else '[^"]'
    return f"(?:{edge}(?:[^{special}]*{edge})?" + (f'|"(?:{inside}|"")+")' if has_quotes else ")")
