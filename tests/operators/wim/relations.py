"""Random relations, and the ways in which an operator may be given them."""

from dataclasses import dataclass

import polars as pl
from hypothesis import strategies as st

from tests.operators.wim.flows import Algebra, little_memory

ATTRIBUTES = {"x": pl.Int64, "y": pl.Float64, "word": pl.String}
_VALUES = {
    "x": st.integers(0, 4) | st.none(),
    "y": st.sampled_from([0.5, 1.0, 2.0, 7.25]),
    "word": st.sampled_from(["to", "be", "", "é" * 20, None]),
}


@dataclass(frozen=True)
class Sample:
    rows: list[dict]
    kind: str
    together: bool = False

    @property
    def ids(self):
        return ["id"] if self.kind == "node" else ["start", "end"]

    @property
    def columns(self):
        return [*self.ids, *ATTRIBUTES]

    @property
    def tuples(self):
        return [row for row in self.rows if row.get("end", 0) is not None]

    @property
    def frame(self):
        return pl.DataFrame(self.rows, schema=dict.fromkeys(self.ids, pl.Int64) | ATTRIBUTES)

    def scopes(self):
        """All the nodes, or each start's links."""
        return groups(self.tuples, self.ids[:1] if self.kind == "link" else [])


def groups(rows, keys):
    found = {}
    for row in rows:
        found.setdefault(tuple(row[key] for key in keys), []).append(row)
    return list(found.values())


@st.composite
def nodes(draw):
    step = draw(st.sampled_from([1, 10**12]))
    rows = draw(st.lists(st.fixed_dictionaries(_VALUES), min_size=4, max_size=14))
    ids = draw(st.permutations(range(len(rows))))
    return Sample([{"id": id * step, **row} for id, row in zip(ids, rows, strict=True)], "node")


@st.composite
def links(draw):
    ids = {"start": st.integers(1, 3), "end": st.integers(1, 3)}
    rows = draw(st.lists(st.fixed_dictionaries(ids | _VALUES), min_size=4, max_size=14))
    rows.insert(draw(st.integers(0, len(rows))), {"start": 4, "end": None} | dict.fromkeys(_VALUES))
    if together := draw(st.booleans()):
        rows = [row for group in groups(rows, ["start"]) for row in group]
    return Sample(rows, "link", together)


samples = nodes() | links()


@dataclass(frozen=True)
class Conditions:
    batch_rows: int | None
    is_short_of_memory: bool

    def run(self, type, options, *inputs, columns):
        """An operator's output as a list of dictionaries, without the padding."""
        algebra = Algebra(batch_rows=self.batch_rows)
        for number, sample in enumerate(inputs):
            if sample.kind == "node":
                algebra.feed(f"in{number}", sample.frame)
            else:
                algebra.links(f"in{number}", sample.frame, together=sample.together)
        algebra.add("out", type, *(f"in{number}" for number in range(len(inputs))), **options)
        with little_memory(self.is_short_of_memory):
            rows = [dict(zip(columns, row, strict=True)) for row in algebra.rows("out", *columns)]
        return [row for row in rows if row.get("end", 0) is not None]


conditions = st.builds(Conditions, st.sampled_from([3, None]), st.booleans())
