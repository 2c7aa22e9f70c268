"""The ways in which a column of text may be written, and which of them its values leave possible."""

from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

import flow

# No zero or plus in front, which mark a code or a telephone number, and few enough digits for 64 bits.
_WHOLE = "(?:0|-?[1-9][0-9]{0,17}|-?[1-8][0-9]{18})"
_SPACES = "\xa0\u202f"


@dataclass(frozen=True)
class Notation:
    type: pl.DataType
    pattern: str | None
    """What every value matches. None is any text."""
    mark: str | None = None
    """The decimal mark, if it matters."""
    regular: str | None = None
    """The values that Polars' own reader reads rightly."""

    def fits(self, text: pl.Series) -> pl.Series:
        return text.str.contains(rf"\A(?:{self.pattern})\z").fill_null(True)

    def parse(self, text: pl.Series) -> pl.Series:
        if self.pattern is None:
            return text
        if self.type == pl.Boolean:
            return text.str.to_lowercase() == "true"
        if self.mark:
            text = text.str.replace_all(f"[{_groupers(self.mark)}]", "").str.replace(",", ".", literal=True)
        return text.cast(self.type)


def tidy(text: pl.Series) -> pl.Series:
    """Values as `Notation` takes them, unless it is `TEXT`."""
    return text.str.strip_chars().str.replace("\N{MINUS SIGN}", "-", literal=True)


def unpadded(text: pl.Series) -> pl.Series:
    """Without a plus or zeros in front, for a column that the user has called numeric."""
    return text.str.replace(r"^\+?(-?)0*([0-9])", "$1$2")


def _groupers(mark: str) -> str:
    return ("," if mark == "." else ".") + _SPACES


def _fractions(mark: str) -> str:
    return rf"{_WHOLE}|[-+]?(?:0|[1-9][0-9]*)?[{mark}][0-9]+(?:[eE][-+]?[0-9]+)?|-?[1-9][eE][-+][0-9]+|NaN|-?inf"


def _grouped(mark: str) -> str:
    return f"-?[1-9][0-9]{{0,2}}(?:[{_groupers(mark)}][0-9]{{3}}){{1,5}}"


TEXT = Notation(pl.String(), None)
_INTEGER = Notation(pl.Int64(), _WHOLE, regular=_WHOLE)
_BOOLEAN = Notation(pl.Boolean(), "true|false|True|False|TRUE|FALSE", regular="true|false|True|False|TRUE|FALSE")
_GROUPED = {mark: Notation(pl.Int64(), f"{_WHOLE}|{_grouped(mark)}", mark, _WHOLE) for mark in ".,"}
_NUMBER = {
    mark: Notation(
        pl.Float64(),
        f"{_fractions(mark)}|{_grouped(mark)}(?:[{mark}][0-9]+)?",
        mark,
        _fractions(mark) if mark == "." else _WHOLE,
    )
    for mark in ".,"
}
_NARROWEST_FIRST = [_INTEGER, _BOOLEAN, *_GROUPED.values(), *_NUMBER.values()]


@dataclass
class Evidence:
    """What one column's values have shown so far."""

    possible: list[Notation] = field(default_factory=lambda: _NARROWEST_FIRST)
    has_values: bool = False
    example: tuple[int, str] | None = None
    """The first value that is no plain integer, with its line."""
    stray: tuple[int, str] | None = None
    """A word among numbers, such as "n/a" or "Total", which alone makes the column text."""

    def add(self, values: pl.Series, lines: pl.Series) -> None:
        self.has_values |= values.null_count() < len(values)
        if not self.possible:
            return
        values = tidy(values)
        fit = pl.DataFrame({str(number): notation.fits(values) for number, notation in enumerate(self.possible)})
        if self.possible[0] is _INTEGER and len(odd := (~fit["0"]).arg_true()):
            self.example = lines[odd[0]], values[odd[0]]
        self.possible = [notation for notation, column in zip(self.possible, fit, strict=True) if column.all()]
        odd = (~fit.select(pl.any_horizontal(pl.all())).to_series()).arg_true()
        if 0 < 2 * len(odd) < values.count() and not values[odd[0]][:1].isdigit():
            self.stray = lines[odd[0]], values[odd[0]]

    @property
    def uninformative(self) -> str | None:
        """A pattern for values that could change nothing here. None is any text."""
        if not self.has_values:
            return ""
        if not self.possible:
            return None
        return self.possible[0].regular if len(self.possible) == 1 else _WHOLE

    @property
    def mark(self) -> str | None:
        """The decimal mark that these values prove. 1.234.567 proves none: it may be a version or an address."""
        return self.possible[0].mark if self.possible in ([_NUMBER["."]], [_NUMBER[","]]) else None

    def choose(self, decimal: str | None, proved: str | None, separator: str) -> Notation | None:
        """None if the values read as two different numbers. `decimal` is the user's, `proved` is the file's."""
        possible = [notation for notation in self.possible if not decimal or notation.mark in (None, decimal)]
        if not possible or possible[0].mark is None:
            return possible[0] if possible else TEXT
        marks = {notation.mark for notation in possible}
        mark = decimal or self.mark or proved
        if mark is None and marks == {".", ","}:
            has_points = _GROUPED[","] in possible
            if has_points == (separator == ";") and not all(grouped in possible for grouped in _GROUPED.values()):
                return None
            mark = "." if has_points else ","
        return next((notation for notation in possible if notation.mark == (mark or ".")), TEXT)

    def describe_stray(self, file: Path, column: str) -> str:
        line, value = self.stray or (1, "")
        return (
            f'{file}:{line}: the column "{column}" is read as text because of {value[:60]!r}; '
            "if it holds numbers, say so in `types`, or list that value under `missing`"
        )

    def ambiguity(self, file: Path, column: str) -> flow.FlowError:
        line, value = self.example or (1, "")
        return flow.FlowError(
            f'{file}:{line}: "{value}" in the column "{column}" may be a fraction or have thousands; '
            f'set decimal = "." or decimal = ",", or keep it with types = {{"{column}" = "text"}}'
        )


def notation_for(type: pl.DataType, mark: str) -> Notation:
    """The widest notation of a type."""
    if type.is_numeric():
        return _GROUPED[mark] if type.is_integer() else _NUMBER[mark]
    return _BOOLEAN if type == pl.Boolean else TEXT
