import random
from collections import Counter
from itertools import combinations

import polars as pl
import pytest

import flow
from operators.wim.kernels.itemsets import eclat, sequences
from tests.conformance import check_conformance

CLICKS = {"source": "log_clicks", "attributes": "doc"}


def associate(rows, **options):
    return flow.run_operator("associate", options, rows)["main"]


def log(sessions):
    """The sessions' clicks, interleaved."""
    clicks = sorted((turn, session, doc) for session, docs in enumerate(sessions) for turn, doc in enumerate(docs))
    return pl.DataFrame(clicks, ["turn", "session", "doc"], orient="row")


def random_sessions(seed):
    rng = random.Random(seed)
    return [rng.choices(range(3, 40, 4), range(1, 11), k=rng.randrange(1, 8)) for _ in range(90)]


def itemsets(links, column="end"):
    return links.group_by("rule", maintain_order=True).agg(column, pl.first("support")).drop("rule").rows()


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr(eclat, "_ENTRIES_AT_ONCE", 100)
    monkeypatch.setattr(eclat, "_WORDS_AT_ONCE", 8)
    monkeypatch.setattr(sequences, "_ENTRIES_AT_ONCE", 100)


def subsets(sessions, least):
    found = Counter(s for docs in sessions for size in range(1, 8) for s in set(combinations(docs, size)))
    return {items: found[items] for items in sorted(found, key=lambda s: (len(s), s)) if found[items] >= least}


def test_an_itemset_links_its_smallest_item_to_every_member():
    found = check_conformance("associate", {**CLICKS, "min_support": 2}, log([[1, 2, 4], [1, 2], [3, 4]]))["main"]
    assert found.rows() == [(1, 1, 1, 2), (2, 2, 2, 2), (4, 4, 3, 2), (1, 1, 4, 2), (1, 2, 4, 2)]


def test_a_rule_links_each_left_item_to_each_right_item():
    found = associate(log([[1, 2, 4], [1, 2], [3, 4]]), **CLICKS, find="rules", min_support=1, min_confidence="50%")
    rules = [rule.select("start", "end", "confidence").rows() for rule in found.partition_by("rule")]
    assert [(1, 4, 0.5), (2, 4, 0.5)] in rules
    assert [(3, 4, 1.0)] in rules


@pytest.mark.parametrize("seed", range(3))
def test_itemsets_and_rules_agree_with_counting_every_subset(seed, small_steps):
    sessions = random_sessions(seed)
    support = subsets([sorted(set(docs)) for docs in sessions], 3)
    found = associate(log(sessions), **CLICKS, min_support="2.5%")
    assert itemsets(found) == [(list(items), count) for items, count in support.items()]

    rules = sorted(
        (len(items), left, tuple(item for item in items if item not in left), count, count / support[left])
        for items, count in support.items()
        for size in range(1, len(items))
        for left in combinations(items, size)
        if 5 * count >= 2 * support[left]
    )
    expected = [(a, b, n, *rest) for n, (_, left, right, *rest) in enumerate(rules, 1) for a in left for b in right]
    assert associate(log(sessions), **CLICKS, find="rules", min_support=3, min_confidence=0.4).rows() == expected


@pytest.mark.parametrize("seed", range(3))
def test_sequential_rules_agree_with_counting_every_subsequence(seed, small_steps):
    sessions = random_sessions(seed)
    support = subsets(sessions, 3)
    rules = [(items, n) for items, n in support.items() if len(items) > 1 and 5 * n >= support[items[:-1]]]
    expected = [
        (item, items[-1], number, count, count / support[items[:-1]], pos)
        for number, (items, count) in enumerate(rules, 1)
        for pos, item in enumerate(items[:-1])
    ]
    assert associate(log(sessions), **CLICKS, find="sequential", min_support=3, min_confidence="20%").rows() == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"source": "word", "attributes": "query"}, [(["red"], 3), (["wine"], 2), (["red", "wine"], 2)]),
        ({"source": "log_words", "attributes": "query"}, [(["red"], 2), (["wine"], 2), (["red", "wine"], 2)]),
        ({"source": "log_queries", "attributes": "query"}, [(["Red wine"], 2)]),
        (
            {"source": "attribute", "attributes": ["session", "paid"]},
            [(["paid=1"], 3), (["session=a"], 2), (["paid=1", "session=a"], 2)],
        ),
    ],
)
def test_sources(options, expected):
    rows = pl.DataFrame(
        {"session": list("aabc"), "query": ["Red wine", "red red", "Red wine", None], "paid": [1, 1, 1, None]}
    )
    outcome = flow.run_operator("associate", {**options, "min_support": "50%"}, rows, outputs=["main", "items"])
    assert itemsets(outcome["main"], "end.item") == expected
    assert set(outcome["main"].select("end", "end.item").rows()) == set(outcome["items"].rows())


@pytest.mark.parametrize("find", ["itemsets", "rules", "sequential"])
def test_nothing_frequent_gives_nothing(find):
    assert associate(pl.DataFrame({"text": ["a b", "c", ""]}), find=find, min_support=2).is_empty()
    assert associate(pl.DataFrame({"text": ["a a", "c"]}), find=find, min_support=2).is_empty()
    assert associate(pl.DataFrame({"text": ["a", "a"]}), find=find, min_support=2).height == (find == "itemsets")


@pytest.mark.parametrize("name", ["chess", "mushroom", "retail", "bms1"])
def test_published_counts(shared, name):
    folder = shared / "data/algebra" / ("bms-webview1" if name == "bms1" else "fimi")
    if name == "bms1":
        rows, options = pl.read_csv(folder / "clicks.csv"), CLICKS
    else:
        rows, options = pl.DataFrame({"text": (folder / f"{name}.dat").read_text().splitlines()}), {}
    for _, percent, least, count in pl.read_csv(folder / "expected_counts.csv").filter(dataset=name).rows():
        found = associate(rows, **options, min_support=f"{percent}%")
        assert found["rule"].n_unique() == count
        assert found["support"].min() >= least


@pytest.mark.parametrize("find", ["itemsets", "rules", "sequential"])
def test_a_support_too_low_is_refused(find):
    rows = pl.DataFrame({"text": [" ".join(f"w{number}" for number in range(60))] * 2})
    with pytest.raises(flow.FlowError, match="more than 1,000,000 links; raise min_support"):
        associate(rows, find=find, min_support=1, max_links=1_000_000)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_support": 0.1}, 'a percentage in quotes, such as "0.5%"'),
        ({"min_support": 2, "source": "attribute", "find": "sequential"}, "have no order"),
        ({"min_support": 2, "min_confidence": 0.5}, "itemsets have no confidence"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(flow.SpecError, match=message):
        associate(pl.DataFrame({"text": ["a"]}), **options)
