import json
import re
from pathlib import Path
from textwrap import dedent

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import flow
from flow.spec.compile import compile_spec
from flow.spec.load import load_spec
from flow.spec.spec import Bindings
from flow.testing import run_spec
from operators.wim.language.program import load
from tests.processes import ROOT


@pytest.fixture
def program(tmp_path):
    (tmp_path / "pages.csv").write_text("id,url,text,pr,Click Count\n1,a,to be,0.2,4\n2,b,to be,0.5,0\n3,c,or,0.3,9\n")
    (tmp_path / "links.csv").write_text("start,end\n1,2\n2,1\n")

    def program(text, name="program", outputs=(), encoding="utf-8"):
        (path := tmp_path / f"{name}.wim").write_text(dedent(text).strip(), encoding=encoding)
        inputs = {name: tmp_path / f"{name}.csv" for name in ("pages", "links")}
        files = [(name, tmp_path / f"{name}-out.csv") for name in outputs]
        return load_spec(path, ["flow.dashboard=false"], Bindings(inputs, [("links", "pages")], files))

    return program


def options(statement):
    spec = load(statement, Path("program.wim"), Bindings({"R": Path("r.csv"), "S": Path("s.csv")}))
    assert not spec.problems
    values = list(spec.operators.values())[-1].values
    return {option: value for option, value in values.items() if option not in ("type", "input")}


def problems(spec):
    with pytest.raises(flow.SpecError) as error:
        compile_spec(spec)
    return error.value.problems


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        (
            'Select(R, value, at.u.pr, !=, "a \\"b\\" // c")',
            {"attribute": "u.pr", "compare": "!=", "value": 'a "b" // c'},
        ),
        ("Select(R, attribute, at.x, <=, at.y)", {"attribute": "x", "compare": "<=", "other": "y"}),
        ("Select(R, top, at.x, 3, lowest)", {"attribute": "x", "top": 3, "order": "lowest"}),
        (
            "Calculate(R, constant, mod, at.x, -2.5, newat.n)",
            {"operation": "mod", "attribute": "x", "value": -2.5, "into": "n"},
        ),
        (
            "Calculate(R, pair, sum, at.x, at.y, newat.n)",
            {"operation": "sum", "attribute": "x", "other": "y", "into": "n"},
        ),
        ("CalcGraph(R, sum, at.s, at.e, newat.n)", {"operation": "sum", "start": "s", "end": "e", "into": "n"}),
        ("Aggregate(R, single, mode, at.v)", {"function": "mode", "attribute": "v"}),
        ("Aggregate(R, grouping, count, at.a, at.b)", {"function": "count", "by": ["a", "b"]}),
        ("Aggregate(R, grouping, max, at.a, at.b)", {"function": "max", "by": ["a"], "attribute": "b"}),
        ("Set(R, S, union, at.a, at.b)", {"operation": "union", "on": "a", "right_on": "b"}),
        ("Join(R, S, at.a, at.b, at.v, 0.5)", {"on": "a", "right_on": "b", "attribute": "v", "default": 0.5}),
        ("Search(R, S, bm25, 9, at.q, at.d)", {"method": "bm25", "top": 9, "query_text": "q", "document_text": "d"}),
        (
            "Compare(R, dense, or, 12.5%, at.t)",
            {"links": "dense", "method": "or", "min_similarity": "12.5%", "text": "t"},
        ),
        ("CompGraph(R, and, at.s, at.e)", {"method": "and", "start_text": "s", "end_text": "e"}),
        ("Cluster(R, 3, manhattan, at.a, at.b)", {"k": 3, "distance": "manhattan", "attributes": ["a", "b"]}),
        ("Disconnect(R, strong, newat.n)", {"components": "strong", "into": "n"}),
        ("Analyze(R, hub, at.w, 20, damping=0.9)", {"method": "hub", "weight": "w", "iterations": 20, "damping": 0.9}),
        ("Relink(R, coupling, both, all)", {"method": "coupling", "direction": "both", "reach": "all"}),
        ("Relink(R, transitivity, newat.n)", {"method": "transitivity", "into": "n"}),
        (
            "Associate(R, rules, log, clicks, 2, 60%, at.s, at.d)",
            {
                "find": "rules",
                "source": "log_clicks",
                "min_support": 2,
                "min_confidence": "60%",
                "session": "s",
                "attributes": ["d"],
            },
        ),
        (
            "Associate(R, itemsets, attribute, 0.5%, at.a, at.b)",
            {"find": "itemsets", "source": "attribute", "min_support": "0.5%", "attributes": ["a", "b"]},
        ),
    ],
)
def test_each_signature_gives_the_options_of_a_spec(statement, expected):
    assert options(f"x = {statement};") == expected


@pytest.mark.parametrize(
    ("older", "canonical"),
    [
        ("x = Aggreg.(R, group., avg., at.g, at.v);", "x = Aggregate(R, grouping, average, at.g, at.v);"),
        ("x = calc(R, CONS, Norm., at.x, newat.n);", "x = Calculate(R, constant, normalize, at.x, newat.n);"),
        ("x = Set(R, S, int., at.id);", "x = Set(R, S, intersection, at.id);"),
        ("x = Set(R, S, dif, at.id);", "x = Set(R, S, difference, at.id);"),
        ("x = Disconnect(R, conn.);", "x = Disconnect(R, connected);"),
        ("x = Relink(R, cocit., single, order);", "x = Relink(R, cocitation, single, adjacent);"),
        ("x = Search(R, S, shingle, 100, at.t, at.t);", "x = Search(R, S, shingles, 100%, at.t, at.t);"),
        ("x = Select(R, value, ==, 0, at.x);", "x = Select(R, value, at.x, ==, 0);"),
        (
            "x = Aggregate(R, grouping, at.link, count, newat.n);",
            "x = Aggregate(R, grouping, count, at.link, newat.n);",
        ),
        ("x = Aggregate(R, grouping, at.g, sum, at.v);", "x = Aggregate(R, grouping, sum, at.g, at.v);"),
        (
            "Materialize(R, relation, at.x, newrel.r, newat.n); Materialize(R, attribute, at.y, r, newat.m, 0);",
            "Materialize(R, relation, node, at.x, newrel.r, newat.n);"
            "Materialize(R, attribute, at.y, rel.r, newat.m, 0);",
        ),
        (
            "Materialize(R, relation, link, at.s, newrel.g, newat.start);"
            "Materialize(R, attribute, at.e, rel.g, newat.end);",
            "Materialize(R, relation, link, at.s, at.e, newrel.g);",
        ),
    ],
)
def test_abbreviations_and_older_spellings(older, canonical):
    assert options(older) == options(canonical)


def test_every_mistake_is_reported_once_with_its_column(program):
    spec = program("""
        a = Select(pages, top, at.rank, 2);
        b = Selct(pages, top, at.pr, 2);
        c = Select(b, top, at.pr, 2)
        d = Select(pages, value, at.pr, =, 2);
        e = Join(pages, pagez, at.url, at.url, at.pr, 0);
        f = Analyze(pages, pagerank);
        g = Aggregate(pages, grouping, avarage, at.url, at.pr);
        a = Select(h, top, at.pr, 0);
        h = Select(pages, top, at.pr, 0);
        i = Join(pages, pages, at.url, at.url, at.pr);
        j = Select(pages, value, at.url, ==, “a”);
        k = Select(pages, top, at.pr, 2
        l = Compare(pages, dense, shingles, 0.8, at.text);
        Select(pages, top, at.pr, 2);
        Materialize(pages, attribute, at.pr, rel.nowhere, newat.pr);
    """)
    expected = [
        (1, 24, '"pages" has no attribute "rank"'),
        (2, 5, 'did you mean "Select"?'),
        (3, 29, 'expected ";"'),
        (4, 33, "to compare, write =="),
        (5, 17, 'did you mean "pages"?'),
        (6, 13, "it needs a link relation"),
        (7, 32, 'did you mean "average"?'),
        (8, 12, '"h" is used before it is assigned'),
        (8, 1, "already assigned, on line 1"),
        (9, 31, "greater than or equal to 1"),
        (10, 45, "expected a default"),
        (11, 38, "straight"),
        (12, 32, 'expected "," or ")"'),
        (13, 37, "could mean 80% or 0.8%"),
        (14, 1, "the result needs a name"),
        (15, 38, 'there is no stored relation "nowhere"'),
    ]
    found = problems(spec)
    assert [(problem.place.line, problem.place.column) for problem in found] == [place[:2] for place in expected]
    for problem, (*_, words) in zip(found, expected, strict=True):
        assert words in problem.message
    assert str(found[1]).splitlines()[1:] == ["    b = Selct(pages, top, at.pr, 2);", "        ^"]


EXAMPLES = st.sampled_from(sorted((ROOT / "examples" / "wim").glob("*.wim")))


def example_and_its_problems(path):
    """Its text without comments, and a function that compiles a text with its inputs bound, as its comment says."""
    inputs = {name: path.parent / file for name, file in re.findall(r"--input (\w+)=(\S+)", path.read_text())}
    text = re.sub("//.*", "", path.read_text()).strip()
    assert not load(text, path, Bindings(inputs)).problems
    return text, lambda damaged: load(damaged, path, Bindings(inputs)).problems


@settings(max_examples=100)
@given(EXAMPLES, st.data())
def test_a_lost_or_stray_mark_is_reported_where_it_is(path, data):
    text, problems_of = example_and_its_problems(path)
    at = data.draw(st.sampled_from([found.start() for found in re.finditer("[(),]", text)]))
    damaged = text[:at] + data.draw(st.sampled_from(["", text[at] * 2, '"', "]"])) + text[at + 1 :]
    assert text.count("\n", 0, at) + 1 in [problem.place.line for problem in problems_of(damaged)]


@settings(max_examples=100)
@given(EXAMPLES, st.data())
def test_any_damage_gives_no_exception_and_no_place_outside_the_program(path, data):
    text, problems_of = example_and_its_problems(path)
    at, length = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, 12))
    damaged = text[:at] + data.draw(st.text('(),;=."%[]9 at\n', max_size=4)) + text[at + length :]
    assert all((problem.place.line or 0) <= damaged.count("\n") + 1 for problem in problems_of(damaged))


def test_a_flood_of_mistakes_is_cut_short(program):
    assert len(problems(program("x = (;" * 100_000))) == 101


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_program_as_people_save_it(program, encoding):
    text = '// größte\r\nbést\xa0= SELECT( pages ,\r\n\tTop, at."Click Count", 1 ) ;;\r\n'
    assert run_spec(program(text, encoding=encoding), ["bést"])["bést"]["url"].to_list() == ["c"]


def test_any_registered_operator_can_be_called(program, tmp_path):
    spec = program("""
        short  = Filter(pages, "length(text) > 2");
        sized  = Derive(short, columns.size = "length(text)");
        terms  = Words(sized, at.text);
        counts = Count(terms, at.word);
        first  = Select(counts, top, at.count, 1);
        Write(first, "first.csv", columns = [word, count]);
    """)
    run_spec(spec)
    assert (tmp_path / "first.csv").read_text().split() == ["word,count", "be,2"]


def test_an_output_has_what_its_nodes_inherit_and_no_padding(program, tmp_path):
    text = "ranks = Analyze(links, indegree); heavy = CalcGraph(links, sum, at.pr, at.pr, newat.w);"
    run_spec(program(text, outputs=["ranks", "heavy"]))
    ranks = pl.read_csv(tmp_path / "ranks-out.csv")
    assert ranks.columns == ["id", "url", "text", "pr", "click_count", "indegree"]
    assert ranks["url", "indegree"].rows() == [("a", 1), ("b", 1), ("c", 0)]
    assert (tmp_path / "heavy-out.csv").read_text().split() == ["start,end,w", "1,2,0.7", "2,1,0.7"]


def test_a_later_program_uses_what_an_earlier_one_stored(program, flows):
    first = """
        Materialize(pages, relation, node, at.url, newrel.docs, newat.url);
        next = Calculate(docs, constant, sum, at.id, 1, newat.next);
        Materialize(next, relation, link, at.id, at.next, newrel.chain);
    """
    run_spec(program(first, "first"))
    second = """
        ranked = Join(docs, pages, at.url, at.url, at.pr, 0);
        Materialize(ranked, attribute, at.pr, rel.docs, newat.rank);
        best = Select(docs, top, at.rank, 1);
    """
    assert run_spec(program(second, "second"), ["best"])["best"].rows() == [(2, "b", 0.5)]
    assert "already has" in problems(program(second, "third"))[0].message
    compile_spec(program(second.replace("newat.rank", "newat.rank, overwrite"), "third"))

    chain, docs = json.loads(flows.run("catalog", "--json").stdout)
    assert (docs["rows"], list(docs["columns"])) == (3, ["id", "url", "rank"])
    assert (chain["kind"], chain["compatible"]) == ("link", {"start": ["docs.id"]})
    flows.run("catalog", "chain", "--drop")
    assert 'no stored relation "chain"' in flows.run("catalog", "chain", status=2).stderr


def test_a_program_can_be_stopped_without_its_bindings(flows):
    flows.write("best = Select(pages, top, at.pr, 1);", "best.wim")
    assert "is not running" in flows.run("stop", "best.wim").stderr
    assert "--input pages=PATH" in flows.run("run", "best.wim", status=2).stderr
