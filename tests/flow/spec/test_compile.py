import re
from textwrap import dedent

import pytest

from flow import SpecError
from flow.spec.compile import compile_spec
from flow.spec.load import load_spec


@pytest.fixture
def compiled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text("city,country,people\nLyon,France,520000\n")

    def compiled(text, *assignments):
        (tmp_path / "spec.toml").write_text(dedent(text).lstrip("\n"))
        return compile_spec(load_spec(type(tmp_path)("spec.toml"), assignments))

    return compiled


@pytest.fixture
def mistakes(compiled):
    def mistakes(text, *assignments):
        with pytest.raises(SpecError) as caught:
            compiled(text, *assignments)
        return [str(problem) for problem in caught.value.problems]

    return mistakes


ROWS = """
[operators.rows]
type = "read"
path = "rows.csv"
"""


def test_every_mistake_is_reported_at_once_with_its_line_and_a_suggestion(mistakes):
    found = mistakes("""
        [flow]
        checkpoint = 10

        [operators.web]
        type = "crawl"
        seeds = [
            "http://127.0.0.1/",  # not ] yet
        ]
        max_page = 3
        scope = "hosts"

        [operators.tally]
        type = "count"
        input = "web"
        by = "titel"

        [operators.odd]
        type = "cuont"

        [operators.save]
        type = "write"
        input = "taly"
        path = "a.csv"

        [operators.links]
        type = "write"
        input = "web.link"
        path = "b.csv"
    """)
    expected = [
        r"spec.toml:2: \[flow\]: checkpoint = 10: expected a duration with its unit",
        r'spec.toml:9: operator "web" has no option "max_page"; did you mean "max_pages"\?',
        r'spec.toml:10: operator "web": scope = "hosts": .*did you mean "host"\?',
        r'spec.toml:15: operator "tally": its input "web" has no column "titel"; did you mean "title"\?',
        r'spec.toml:18: operator "odd": there is no type "cuont"; did you mean "count"\?',
        r'spec.toml:22: operator "save": its input "taly" is not an operator; did you mean "tally"\?',
        r'spec.toml:27: operator "links": "web" has no output "link"; did you mean "links"\?',
    ]
    assert len(found) == len(expected), found
    for pattern, message in zip(expected, found, strict=True):
        assert re.match(pattern, message), message


def test_an_undeclared_cycle_prints_its_chain(mistakes):
    [message] = mistakes("""
        [operators.a]
        type = "count"
        input = "b"
        by = "x"
        [operators.b]
        type = "count"
        input = "a"
        by = "x"
    """)
    assert "a -> b -> a" in message
    assert 'feedback = "b"' in message


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "needs from 1 to"),
        ("[operators.web]\ndelay = 1s\n", 'go in "quotes"'),
        ("[operators.web]\ntype = “read”\n", "straight quotes"),
        ("[operator.web]\ntype = 'read'\n", 'did you mean "operators"'),
        ("[web]\ntype = 'read'\n", "write [operators.web]"),
        ("[operators]\nweb = 3\n", "must be a table"),
        ("[operators.web]\npath = 'rows.csv'\n", "needs a type"),
        ("[operators.web]\ntype = 'read'\n", 'needs the option "path"'),
        (ROWS + "input = 'rows'\n", "spec.toml:4"),
        (ROWS + "[operators.n]\ntype = 'count'\nby = 'city'\n", "needs an input"),
        (ROWS + "[operators.n]\ntype = 'count'\nby = 'city'\ninput = 4\n", "must be an operator's name"),
        (ROWS + "[operators.n]\ntype = 'write'\ninput = 'rows'\npath = 'rows.csv'\n", 'also read by "rows"'),
        ("[operators.web]\ntype = 'read'\npath = '${FLOW_UNSET}'\n", '"FLOW_UNSET" is not set'),
        ("[flow]\ndashboard = '8080'\n" + ROWS, "expected an address"),
        ("x = " + "[" * 5000, "nested"),
    ],
)
def test_a_mistake_is_explained(mistakes, text, expected):
    assert expected in "\n".join(mistakes(text))


def test_set_and_the_environment_override_options(compiled, monkeypatch):
    monkeypatch.setenv("EVERY", "2m")
    graph = compiled("[flow]\ncheckpoint = '${EVERY}'\n" + ROWS, "flow.workers=3", "flow.capacity=1KiB")
    assert (graph.settings.checkpoint, graph.settings.workers, graph.settings.capacity) == (120, 3, 1024)


def test_a_mistake_in_set_names_the_flag(mistakes):
    assert mistakes(ROWS, "row.path=x") == ['--set row.path: there is no operator "row"; did you mean "rows"?']


def test_columns_that_nothing_reads_are_not_asked_for(compiled):
    graph = compiled(
        ROWS
        + """
        [operators.big]
        type = "filter"
        input = "rows"
        where = "people > 1000"
        [operators.tally]
        type = "count"
        input = "big"
        by = "country"
        """
    )
    assert {"city", "country", "people"} & {*graph.nodes["rows"].wanted["main"]} == {"country", "people"}
    assert graph.nodes["big"].wanted["main"] == ["country"]


def test_a_window_cannot_meet_the_rounds_it_was_cut_from(mistakes):
    [message] = mistakes(
        ROWS
        + """
        [operators.cut]
        type = "window"
        input = "rows"
        rows = 10
        [operators.tally]
        type = "count"
        input = ["cut", "rows"]
        by = "city"
        """
    )
    assert 'cannot meet the rounds of "rows"' in message
