import json

import polars as pl
import pytest
from hypothesis import given

import flow
from operators.wim.catalog.catalog import Catalog
from tests.conformance import check_conformance
from tests.operators.wim.flows import Algebra, little_memory
from tests.operators.wim.relations import conditions, groups, links

CLICKS = pl.DataFrame({"id": [7, 8, 9, 6], "session": [1, 2, 1, 1], "doc": [1, 3, 2, 4], "url": list("acbd")})


def stored(folder, name):
    return pl.read_parquet(folder / ".flow" / "catalog" / f"{name}.parquet")


def docs(folder, flow="first", **options):
    algebra = Algebra(folder, flow).feed("clicks", CLICKS)
    return algebra.add("docs", "materialize", "clicks", relation="docs", attribute="url", **options)


def add(algebra, name, *inputs, relation="docs", **options):
    return algebra.add(name, "materialize", *inputs, relation=relation, store="attribute", **options)


def test_clicks_become_lists_in_their_order(tmp_path):
    options = {"relation": "visits", "store": "link", "start": "session", "end": "doc"}
    outcome = check_conformance("materialize", options, CLICKS, folder=tmp_path)
    assert outcome["main"].rows() == stored(tmp_path, "visits").rows() == [(1, 1), (1, 2), (1, 4), (2, 3)]


def test_nodes_get_fresh_ids(tmp_path):
    outcome = check_conformance("materialize", {"relation": "docs", "attribute": "url"}, CLICKS, folder=tmp_path)
    assert outcome["main"].rows() == stored(tmp_path, "docs").rows() == list(enumerate("acbd", 1))


@given(sample=links(), conditions=conditions)
def test_reversed_links_keep_their_order_repeats_and_labels(tmp_path_factory, sample, conditions):
    folder = tmp_path_factory.mktemp("catalog")
    algebra = Algebra(folder, batch_rows=conditions.batch_rows).links("l", sample.frame)
    algebra.add("back", "materialize", "l", relation="back", store="link", start="end", end="start")
    with little_memory(conditions.is_short_of_memory):
        add(algebra, "labelled", "l", "back", relation="back", attribute="word").run()
    expected = [(row["end"], row["start"], row["word"]) for rows in groups(sample.tuples, ["end"]) for row in rows]
    assert stored(folder, "back").rows() == expected


@pytest.mark.parametrize("restarts", [0, 12])
def test_attributes_follow_from_the_source_or_from_the_relation_itself(tmp_path, restarts):
    algebra = docs(tmp_path).add("late", "select", "clicks", attribute="doc", compare=">", value=2)
    add(algebra, "docs2", "late", "docs", attribute="doc", default=-1)
    algebra.add("double", "calculate", "docs2", operation="multiplication", attribute="doc", value=2, into="twice")
    add(algebra, "docs3", "double", "docs2", attribute="twice").run(restarts=restarts)
    assert stored(tmp_path, "docs").rows() == [(1, "a", -1, -2), (2, "c", 3, 6), (3, "b", -1, -2), (4, "d", 4, 8)]
    assert [path.name for path in Catalog(tmp_path).folder.iterdir()] == ["docs.parquet"]


def test_a_failed_round_publishes_nothing(tmp_path):
    docs(tmp_path).run()
    algebra = docs(tmp_path).add("late", "select", "clicks", attribute="doc", compare=">", value=2)
    algebra.add("other", "materialize", "clicks", relation="other", attribute="url")
    with pytest.raises(flow.FlowError, match='"late" has no "doc" for the node 1 of "docs"; give a default'):
        add(algebra, "docs2", "late", "docs", attribute="doc").run()
    assert Catalog(tmp_path).names() == ["docs"]
    assert stored(tmp_path, "docs").columns == ["id", "url"]


def test_later_flows_read_and_extend_what_is_stored(tmp_path):
    first = docs(tmp_path).add("ids", "join", "clicks", "docs", on="url", attribute="id", default=0, into="page")
    first.add("visits", "materialize", "ids", relation="visits", store="link", start="session", end="page").run()
    for _ in range(2):
        second = Algebra(tmp_path, "second").add("docs", "stored", relation="docs")
        second.add("odd", "calculate", "docs", operation="mod", attribute="id", value=2, into="odd")
        add(second, "more", "odd", attribute="odd").run()
    third = Algebra(tmp_path, "third").add("visits", "stored", relation="visits")
    assert third.rows("visits", "start", "url", "odd", restarts=5) == [
        (1, "a", 1),
        (1, "b", 1),
        (1, "d", 0),
        (2, "c", 0),
    ]

    docs(tmp_path).run()
    assert 'has no column "url"' in third.mistakes(), "the links refer to ids that are gone"


def test_only_its_own_flow_replaces_a_relation_unless_asked(tmp_path):
    docs(tmp_path).run()
    index = Catalog(tmp_path).entry("docs").index_path("url")
    index.mkdir(parents=True)
    assert '"docs" is already stored, by "first"' in docs(tmp_path, "second").mistakes()
    docs(tmp_path, "second", overwrite=True).run()
    assert Catalog(tmp_path).entry("docs").metadata.flow == "second"
    assert not index.exists()


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        (("clicks", "docs"), {"attribute": "url"}, '"docs" already has "url"'),
        (("web", "docs"), {"attribute": "doc"}, '"web" is not compatible with "docs"'),
        (("clicks", "web"), {"attribute": "doc"}, 'its target must be the operator that stores or reads "docs"'),
        (("clicks",), {"attribute": "doc"}, 'there is no stored relation "docs"'),
        (("clicks",), {"attribute": "doc", "relation": "../up"}, "begins with a letter or digit"),
    ],
)
def test_mistakes_are_found_before_the_run(tmp_path, inputs, options, message):
    assert message in add(docs(tmp_path).feed("web", CLICKS), "more", *inputs, **options).mistakes()


def test_other_tools_can_read_the_metadata_and_a_newer_format_is_refused(tmp_path):
    docs(tmp_path).run()
    path = Catalog(tmp_path).path("docs")
    metadata = json.loads(pl.read_parquet_metadata(path)["flow.relation"])
    assert (metadata["format"], metadata["kind"], metadata["rows"]) == (1, "node", 4)
    reader = Algebra(tmp_path).add("docs", "stored", relation="docs")
    CLICKS.write_parquet(path, metadata={"flow.relation": '{"format": 2}'})
    assert "written by a newer flow" in reader.mistakes()
    path.write_bytes(path.read_bytes()[:50])
    assert "is damaged" in reader.mistakes()


@pytest.mark.parametrize("restarts", [0, 10])
def test_each_round_replaces_the_attribute_that_the_last_one_added(tmp_path, restarts):
    docs(tmp_path).run()
    algebra = Algebra(tmp_path, "second").add("docs", "stored", relation="docs")
    algebra.feed("ranks", {"url": ["a"], "pr": [0.5]}, {"url": ["b"], "pr": [0.25]})
    algebra.add("ranked", "join", "docs", "ranks", on="url", attribute="pr", default=0)
    add(algebra, "more", "ranked", "docs", attribute="pr").run(restarts=restarts)
    assert stored(tmp_path, "docs")["pr"].to_list() == [0, 0, 0.25, 0]


def test_a_reader_keeps_the_version_that_it_began_with(tmp_path):
    many = Algebra(tmp_path, "first").feed("n", {"url": [str(number) * 500 for number in range(20_000)]})
    many.add("docs", "materialize", "n", relation="docs", attribute="url").run()
    replacing = docs(tmp_path).add("before", "stored", relation="docs")
    assert replacing.rows("before", "id") == [(id,) for id in range(1, 20_001)]
    assert stored(tmp_path, "docs").height == 4


def test_an_intersection_is_compatible_with_its_right_side(tmp_path):
    algebra = docs(tmp_path).feed("web", {"url": ["b", "z"], "pr": [0.5, 0.25]})
    algebra.add("both", "set", "web", "docs", operation="intersection", on="url")
    add(algebra, "more", "both", "docs", attribute="pr", default=0).run()
    assert stored(tmp_path, "docs")["pr"].to_list() == [0, 0, 0.5, 0]
