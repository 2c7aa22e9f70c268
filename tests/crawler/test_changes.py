"""No change is missed, and none is invented."""

import logging

import pytest

import flow
from crawler.fetching import reading, resource
from tests.crawler.crawls import path_of
from tests.crawler.sites import Reply, page


def changed(result):
    return sorted(map(path_of, result["main"].filter("changed")["url"]))


@pytest.fixture
def site(serve):
    return serve({"/": page("/a", "/b", "/c", "/missing"), **{f"/{name}": page(text=name) for name in "abcd"}})


def test_offline_gives_the_last_round_again_with_its_changes_and_errors(site, crawl, caplog):
    caplog.set_level(logging.INFO)
    crawl(site)
    assert len(changed(crawl(site, offline=True))) == 4
    site.pages |= {"/a": page("/d", text="edited"), "/c": 410}
    last = crawl(site, outputs=["changes"])
    for _ in range(2):
        again = crawl(site, offline=True, outputs=["changes"])
        assert (again.changes, again.errors, changed(again)) == (last.changes, last.errors, ["/a", "/d"])
    assert len(last.changes) == 3 and "`changed` is true for 2 of 4 pages" in caplog.text
    assert not crawl(site, outputs=["changes"]).changes


@pytest.mark.parametrize(
    ("markup", "counts"),
    [
        ('<script type="application/ld+json">{{"price": {}}}</script>', True),
        ('<i data-price="{}"></i>', True),
        ('<input type="hidden" name="csrf_token" value="{0}"><script nonce="{0}"></script><!-- {0} ms -->', False),
    ],
)
def test_a_change_in_markup_alone_reaches_what_reads_html(site, crawl, markup, counts):
    for number, columns in enumerate([["html"], ["html"], ["text"]]):
        site.pages["/a"] = page(text="a") + markup.format(number)
        result = crawl(site, columns=["url", "changed", "digest", *columns], outputs=["changes"])
        if number:
            assert changed(result) == ["/a"] * (counts and columns == ["html"]) and not result.changes


def test_the_digest_changes_with_the_body_alone(site, crawl):
    def digests(**options):
        return {
            path_of(url): digest for url, digest in crawl(site, columns=["url", "digest"], **options)["main"].rows()
        }

    before = digests()
    site.pages["/a"] += "<!-- -->"
    after = digests()
    assert [path for path in before if before[path] != after[path]] == ["/a"]
    assert digests(offline=True) == after and len(set(after.values())) == 4


def test_one_kind_of_space_for_another_is_no_change(site, crawl):
    site.pages["/a"] = Reply("1 000 €\nnet", type="text/plain")
    crawl(site)
    site.pages["/a"] = Reply("1\u202f000\xa0€\r\nnet", type="text/plain; charset=utf-8")
    assert not changed(crawl(site, columns=["url", "changed"]))


@pytest.mark.parametrize("edit", ["", "<!-- new bytes -->", "real"])
def test_new_rules_for_text_are_no_change(site, crawl, monkeypatch, edit):
    parse = reading.parse

    def shouting(*arguments, **options):
        document = parse(*arguments, **options)
        document.text = document.text.upper()
        return document

    crawl(site)
    monkeypatch.setattr(reading, "parse", shouting)
    monkeypatch.setattr(resource, "RULES", resource.RULES + 1)
    site.pages["/a"] += edit
    result = crawl(site, outputs=["changes"])
    assert result.texts["/b"] == "B"
    assert result.changes == [("/a", "changed", "A\nREAL", "A")] * (edit == "real")


def test_the_dashboard_has_the_changes_though_nothing_reads_them(site, crawl):
    web = crawl(site).web
    assert (web.note, web.counts["new"], web.counts["changed"]) == ("4 pages", 4, 0)
    site.pages["/a"] = page(text="edited")
    assert crawl(site).web.note == "1 page changed in round 2"
    assert crawl(site).web.note == "0 pages changed in round 3"
    with crawl.opened(site) as web:
        [row] = web.table("changes").to_dicts()
        assert (path_of(row["url"]), row["change"], row["round"]) == ("/a", "changed", 2)
        assert web.detail("difference", row) == flow.Difference("a", "edited")
