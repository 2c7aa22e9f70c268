"""What is said to stream gives rows while its input is still open."""

import polars as pl
import pytest

import flow
from operators.wim.relations.family import with_notes
from tests.operators.wim.flows import Algebra
from tests.processes import wait_for

LINKS = pl.DataFrame({"start": [1, 1, 2, 2], "end": [1, 2, 1, 2], "sim": [0.1, 0.2, 0.3, 0.4]})


@pytest.mark.parametrize(
    ("type", "options"),
    [
        ("select", {"attribute": "pr", "compare": ">", "value": 0}),
        ("select", {"attribute": "sim", "top": 1}),
        ("calculate", {"operation": "sum", "attribute": "sim", "value": 1, "into": "z"}),
        ("calculate", {"operation": "normalize", "attribute": "pr", "into": "z"}),
        ("calc_graph", {"operation": "sum", "start": "pr", "end": "pr", "into": "z"}),
        ("aggregate", {"function": "max", "attribute": "sim", "by": "link"}),
        ("aggregate", {"function": "count", "by": "end"}),
        ("set", {"operation": "intersection", "on": "end", "right_on": "id"}),
        ("set", {"operation": "union", "on": "start", "right_on": "id"}),
        ("join", {"on": "end", "right_on": "id", "attribute": "pr", "default": 0}),
    ],
)
def test_rows_come_out_before_the_input_ends(type, options):
    arrived = []

    class Source(flow.Operator):
        ports = ()

        def plan(self, plan):
            shape = flow.Shape(LINKS.schema, references={"start": "pages.main", "end": "pages.main"})
            plan.output("main", with_notes(shape, together=True))

        def start_round(self):
            self.emit(LINKS)

        def answer(self):
            wait_for(lambda: arrived)

    class Sink(flow.Operator):
        def plan(self, plan):
            plan.need("start")

        def take(self, port, batch):
            arrived.extend(batch["start"])

    algebra = Algebra().feed("pages", {"id": [1, 2], "pr": [0.3, 0.7]}).add("links", Source)
    algebra.add("subject", type, "links", *["pages"] * (type in ("set", "join")), **options)
    algebra.add("sink", Sink, "subject").run()
    assert arrived[0] == 1
