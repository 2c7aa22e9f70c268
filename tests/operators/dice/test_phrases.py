from pathlib import Path

import polars as pl
import pytest

from flow import run_operator
from flow.memory import Feed
from flow.spec.spec import Spec
from flow.testing import run_spec
from operators.dice.phrases import readings
from tests.operators.dice.corpus import frame, holders, topical

FILLER = "lorem ipsum dolor sit amet " * 8


@pytest.mark.parametrize(
    ("text", "words", "phrases"),
    [
        ("and Vice\n versa.", ["versa", "vice"], ["Vice versa"]),
        ("advice versatile, vice-versa", ["versa", "vice"], ["vice-versa"]),
        ("use SCRAM-SHA-256 or scram-sha-256", ["256", "scram", "sha"], ["SCRAM-SHA-256", "scram-sha-256"]),
        ("by Teodor Sigaev and Oleg Bartunov", ["oleg", "sigaev", "teodor"], ["Teodor Sigaev and Oleg"]),
        ("vice is one thing and versa another", ["versa", "vice"], [None]),
        ("İİ in İstanbul, Türkiye", ["i̇stanbul", "türkiye"], ["İstanbul, Türkiye"]),
        ("私は東京都庁へ行く", ["京都", "東京", "都庁"], ["東京都庁"]),
        ("हिन्दी भाषा", ["भाषा", "हिन्दी"], ["हिन्दी भाषा"]),
    ],
)
def test_phrases_of_one_text(text, words, phrases):
    assert list(readings(text, [words])[0]) == phrases


def test_snippets_are_cut_between_words():
    [together, apart] = readings(f"first {FILLER}vice versa {FILLER}last", [["versa", "vice"], ["first", "last"]])
    snippet = together["vice versa"]
    assert snippet[0] == snippet[-1] == "…"
    assert 150 < len(snippet) < 180
    assert set(snippet.split()) == {"…", "vice", "versa", *FILLER.split()}
    assert apart[None].startswith("first lorem") and apart[None].endswith("amet last") and " … " in apart[None]


def described(rounds, **how):
    spec = Spec.empty("test", Path.cwd())
    spec.add("pages", Feed, rounds=rounds, batch_rows=7)
    spec.add("sets", "dice", input="pages", max_size=2, window=30, laps=1, pool=100, top=2)
    spec.add("shown", "count", input="sets", by=["phrase", "snippet", "url"])
    return [sorted(rows.drop("count").rows(), key=repr) for rows in run_spec(spec, ["shown"], **how).rounds["shown"]]


@pytest.mark.parametrize("restarts", [0, 10])
def test_the_phrase_is_the_commonest_and_its_page_is_the_example(restarts):
    apart = [f"north {FILLER}south"] * 10
    first = frame(
        ["Versa vice"] * 4 + ["so Vice Versa"] + ["and so Vice Versa"] * 6 + apart + [f"and so {FILLER}"] * 40
    )
    second = first.with_columns(pl.col("text").str.replace("and so Vice Versa", "and so VICE, VERSA"))
    [(phrase, scattered), (later, _)] = described([first, second], restarts=restarts)
    assert phrase == ("Vice Versa", "so Vice Versa", "site/4")
    assert later == ("VICE, VERSA", "and so VICE, VERSA", "site/10")
    assert scattered[0] is None
    assert "north" in scattered[1] and "south" in scattered[1]


def test_the_output_pages_has_every_page_of_every_set():
    pages = topical(250)
    options = {"min_support": 5, "top": 10, "pool": 500, "laps": 1, "window": 100}
    outcome = run_operator("dice", options, pages, outputs=["main", "pages"])
    held = holders(pages)
    assert outcome["main"].height
    assert outcome["pages"].rows() == [
        (words, url)
        for words in outcome["main"]["words"].to_list()
        for url in sorted(f"site/{page}" for page in set.intersection(*(held[word] for word in words)))
    ]
