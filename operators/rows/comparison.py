"""The rows that are new, changed and removed between two rounds, whose columns and types may differ."""

from collections.abc import Iterator, Sequence

import polars as pl

from operators.files.keys import column, shares
from operators.files.writing.values import as_text
from operators.rows.last_round import common_type, converted


class Comparison:
    """Inside it, columns go by their side and place, "old 2" or "new 0", so that no user's name can clash."""

    def __init__(self, old: pl.LazyFrame, new: pl.LazyFrame, key: Sequence[str], watched: Sequence[str]) -> None:
        self._types = new.collect_schema()
        self._old_types = old.collect_schema()
        self._key, self._watched = key, watched
        self._place = {name: place for place, name in enumerate(self._types)}
        self._shared = [name for name in self._types if name in self._old_types]
        self._on = [f"key {place}" for place in range(len(key))]
        self._old = old.select(*self._keys(self._old_types), *self._renamed("old", self._shared))
        self._new = new.select(*self._keys(self._types), *self._renamed("new", self._types.names()))

    def old_without_match(self, condition: pl.Expr) -> pl.DataFrame:
        """The old rows for which no new one has the key, and that meet a condition on their own columns."""
        unmatched = self._old.join(self._new, self._on, how="anti", nulls_equal=True)
        named = unmatched.select(self._value("old", name).alias(name) for name in self._shared)
        as_now = (converted(column(n), self._old_types[n], self._types[n]).alias(n) for n in self._shared)
        return named.filter(condition).select(as_now).collect(engine="streaming")

    def changes(self, size: int) -> Iterator[pl.DataFrame]:
        """`size` is that of both rounds, in bytes."""
        compared = [name for name in self._watched if self._is_comparable(name)]
        differs = pl.any_horizontal(False, *(~self._is_same(name) for name in compared))
        on = [pl.col(self._on)]
        for old, new in zip(shares(self._old, on, size), shares(self._new, on, size), strict=True):
            # After an edit of `key`, old rows may share one.
            old = old.unique(self._on, keep="first", maintain_order=True)
            both = new.join(old.with_columns(found=True), self._on, "left", nulls_equal=True, maintain_order="left")
            change = pl.when(pl.col("found").is_null()).then(pl.lit("new")).when(differs).then(pl.lit("changed"))
            values = (self._value("new", name).alias(name) for name in self._types)
            rows = both.select(change.alias("change"), *values, *self._previous())
            yield rows.drop_nulls("change").collect(engine="streaming")
            gone = old.join(new, self._on, "anti", nulls_equal=True, maintain_order="left")
            yield gone.select(pl.lit("removed").alias("change"), *self._last_values(), *self._previous()).collect()

    def _last_values(self) -> Iterator[pl.Expr]:
        """A removed row has no new value for what is watched. Its other columns say which row it was."""
        for name, type in self._types.items():
            if name in self._key and self._old_types[name] == pl.String and type.is_integer():
                yield self._value("old", name).alias(name)  # as it was, though the column may now hold numbers
            else:
                yield (pl.lit(None, type) if name in self._watched else self._old_value(name)).alias(name)

    def _previous(self) -> Iterator[pl.Expr]:
        return (self._old_value(name).alias(f"previous_{name}") for name in self._watched)

    def _old_value(self, name: str) -> pl.Expr:
        if name not in self._old_types:
            return pl.lit(None, self._types[name])
        return converted(self._value("old", name), self._old_types[name], self._types[name])

    def _is_comparable(self, name: str) -> bool:
        """A column is as good as new if none of its old values fits its new type, as "£12" does not fit a number."""
        if name not in self._old_types or self._old_types[name] == self._types[name]:
            return name in self._old_types
        fits = self._value("old", name).is_null().all() | self._old_value(name).is_not_null().any()
        return bool(self._old.select(fits).collect().item())

    def _is_same(self, name: str) -> pl.Expr:
        old, new, types = self._value("old", name), self._value("new", name), (self._old_types[name], self._types[name])
        if pl.String in types and any(type.is_numeric() for type in types):  # 12.0 is the same as "12"
            numbers = old.cast(pl.Float64, strict=False) == new.cast(pl.Float64, strict=False)
            return numbers.fill_null(old.cast(pl.String).eq_missing(new.cast(pl.String)))
        if types[0] != types[1] and (common := common_type(*types)):
            new = new.cast(common) if types[1].is_nested() else new
        return self._old_value(name).eq_missing(new) & (old.is_null() == new.is_null())

    def _keys(self, types: pl.Schema) -> Iterator[pl.Expr]:
        """In a type that both sides have."""
        for name, alias in zip(self._key, self._on, strict=True):
            old, new = self._old_types[name], self._types[name]
            common = old if old == new else common_type(old, new) if old.is_numeric() else None
            yield (column(name).cast(common) if common else as_text(column(name), types[name])).alias(alias)

    def _renamed(self, side: str, names: Sequence[str]) -> Iterator[pl.Expr]:
        return (column(name).alias(f"{side} {self._place[name]}") for name in names)

    def _value(self, side: str, name: str) -> pl.Expr:
        return pl.col(f"{side} {self._place[name]}")
