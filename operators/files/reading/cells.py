"""The grammar of CSV and TSV, as regular expressions that Polars runs over whole blocks.

Polars' own reader is faster, but it fills short rows with nulls and cannot name a line. So it gets only blocks that
are proved to be regular, and all others are split here.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

_QUOTED = '"(?:[^"]|"")*"'
_PADDING = " \t\xa0"


@dataclass(frozen=True)
class Grammar:
    separator: str
    quotes: bool = True

    def split(self, block: str, line: int, is_last: bool) -> pl.DataFrame:
        """The block's rows: `line`, `raw`, `is_blank`, and `cells`, which is null where quotes are misplaced.

        A row whose quoted value runs past the block is left out, unless the block `is_last`.
        """
        separator, cell = self._separator, self._cell
        row = rf"(?:{cell}{separator})*{cell}\n"
        unfinished = rf'(?:{cell}{separator})*[{self._padding}]*"(?:[^"]|"")*\z'
        may_go_on = self.quotes and not is_last
        any_row = "|".join([row, *[unfinished] * may_go_on, r"[^\n]*\n"])
        raw: pl.Series = pl.Series([block]).str.extract_all(any_row)[0]
        if may_go_on and raw.tail(1).str.contains(rf"\A{unfinished}").any():
            raw = raw[:-1]
        text = pl.col("raw")
        lines = text.str.count_matches("\n", literal=True).cast(pl.Int64)
        return raw.to_frame("raw").with_columns(
            line=lines.cum_sum() - lines + line,
            is_blank=text.str.contains(rf'\A(?:[\s{separator}\x1a]|"")*\z'),
            cells=pl.when(text.str.contains(rf"\A{row}\z")).then(text.str.extract_all(rf"{cell}[{separator}\n]")),
        )

    def value(self, cell: pl.Expr) -> pl.Expr:
        """What a cell from `split` holds: null if nothing. Spaces around it count only inside quotes."""
        text = cell.str.head(-1).str.strip_chars(self._padding)
        if self.quotes:
            inside = text.str.strip_prefix('"').str.strip_suffix('"').str.replace_all('""', '"', literal=True)
            text = pl.when(text.str.starts_with('"')).then(inside).otherwise(text)
        return text.replace("", None)

    def regular_size(self, block: str, patterns: Sequence[str | None]) -> int:
        """The length of the block's start in which every row has a cell for each pattern, empty or matching it.

        None stands for any text. No such row is blank, or has spaces around a value.
        """
        filled = [self._regular_cell(pattern) for pattern in patterns]
        cells = [f"{cell}?" for cell in filled]
        first_or_last = ([filled[0], *cells[1:]], [*cells[:-1], filled[-1]])
        rows = rf"\A(?:(?:{'|'.join(map(self._separator.join, first_or_last))})\n)*"
        if '"' not in block:  # every line is a row, so the halves can be matched at once
            middle = block.find("\n", len(block) // 2) + 1
            halves = pl.DataFrame({"first": [block[:middle]], "second": [block[middle:]]})
            if all(halves.select(pl.all().str.contains(rf"{rows}\z")).row(0)):
                return len(block)
        return int(pl.Series([block]).str.extract(rows, 0).str.len_chars().item())

    def _regular_cell(self, pattern: str | None) -> str:
        if pattern is not None:
            return f'(?:{pattern}|"(?:{pattern})")' if self.quotes else f"(?:{pattern})"
        special = self._separator + r"\n" + '"' * self.quotes
        edge = rf"[^{special}{self._padding}\x1a]"
        return f"(?:{edge}(?:[^{special}]*{edge})?" + ('|"(?:[^"]|"")+")' if self.quotes else ")")

    @property
    def _cell(self) -> str:
        separator, padding = self._separator, self._padding
        if not self.quotes:
            return rf"[^{separator}\n]*"
        return rf'[{padding}]*(?:{_QUOTED}[{padding}]*|[^"{padding}{separator}\n][^{separator}\n]*)?'

    @property
    def _separator(self) -> str:
        return rf"\x{ord(self.separator):02x}"

    @property
    def _padding(self) -> str:
        return _PADDING.replace(self.separator, "")
