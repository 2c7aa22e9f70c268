"""The suite that every operator passes."""

import polars as pl
from polars.testing import assert_frame_equal

from flow import run_operator


def check_conformance(type, options, inputs, *, other=None, outputs=("main",), ordered=True, folder=None, restarts=8):
    """Check an operator on small inputs (a frame, or frames by port), and return the plain run's outcome.

    `other` is a different round of the same inputs, by default their last half. It must leave no trace in the next.
    """
    by_port = inputs if isinstance(inputs, dict) else {"input": inputs}
    others = other if isinstance(other, dict) else {"input": other}
    if other is None:
        others = {port: frame.tail(-(-frame.height // 2)) for port, frame in by_port.items()}

    def run(frames, **how):
        given = frames if isinstance(inputs, dict) else frames["input"]
        return run_operator(type, options, given, outputs=outputs, folder=folder, **how)

    def assert_same(outcome):
        for output in outputs:
            actual, expected = outcome[output], plain[output]
            if not ordered:
                actual, expected = (frame.sort(pl.all()) for frame in (actual, expected))
            assert_frame_equal(actual, expected)

    def assert_balanced(outcome):
        operators = outcome.status["operators"]
        assert all(operator["inbox"]["bytes"] == 0 for operator in operators.values())
        assert operators["subject"]["rows_in"] == plain.status["operators"]["subject"]["rows_in"]
        for number, output in enumerate(outputs):
            assert operators["subject"]["outputs"].get(output, 0) == operators[f"collect-{number}"]["rows_in"]

    plain = run(by_port)
    assert_balanced(plain)
    height = max(frame.height for frame in by_port.values())
    for how in ({"batch_rows": max(1, height // 30)}, {"batch_rows": max(1, height // 5), "restarts": restarts}):
        outcome = run(by_port, **how)
        assert_same(outcome)
        assert_balanced(outcome)
    assert outcome.restarts > 0

    assert run({port: frame.clear() for port, frame in by_port.items()}).status["state"] == "finished"

    twice = run({port: [others[port], frame] for port, frame in by_port.items()})
    assert all(len(twice.rounds[output]) == 2 for output in outputs)
    assert_same(twice)
    return plain
