import polars as pl
import pytest

import flow
from tests.conformance import check_conformance

SHOP = """<title>The  shop</title><script type="application/ld+json"> {"a":  1} </script>
<div class=item id=one><div>Em<b>ma</b><br>Jane&nbsp;Austen<script>x()</script></div>
<a href="../é?x=1#top">more</a></div>
<div class=item id=two><div>Dune</div><span class=price>£7</span><input disabled></div>"""
PAGES = pl.DataFrame(
    {"url": ["http://shop.test/a/b/", "http://shop.test/empty", "http://shop.test/a.txt"], "html": [SHOP, "<p>", None]}
)


def picked(field, url="http://shop.test/a/", html=SHOP, rows=None):
    options = {"fields": {"a": field}} | ({"rows": rows} if rows else {})
    return flow.run_operator("extract", options, pl.DataFrame({"url": [url], "html": [html]}))["main"]["a"].to_list()


def test_a_row_for_each_element():
    fields = {"name": "div", "price": ".price::text", "link": "a::attr(href)", "key": "::attr(id)"}
    assert check_conformance("extract", {"rows": ".item", "fields": fields}, PAGES, restarts=2)["main"].rows() == [
        ("http://shop.test/a/b/", "Emma\nJane Austen", None, "http://shop.test/a/%C3%A9?x=1#top", "one"),
        ("http://shop.test/a/b/", "Dune", "£7", None, "two"),
    ]


def test_a_row_for_each_page_and_a_warning_for_what_never_matches(caplog):
    outcome = flow.run_operator("extract", {"fields": {"title": "title", "stars": ".stars"}}, PAGES)
    assert outcome["main"].drop("url").rows() == [("The shop", None), (None, None)]
    assert [message.partition(";")[0] for message in caplog.messages] == [
        'fields.stars = ".stars" has matched nothing in 3 pages'
    ]


def test_scripts_attributes_and_bases():
    assert picked("script[type$=json]") == ['{"a":  1}']
    assert picked("input::attr(disabled)", rows=".item") == [None, ""]
    assert picked("a::attr('HREF')", html="<base href=/x/><a href=y>") == ["http://shop.test/x/y"]
    assert picked("a::attr(href)", url="site/a/b.html", html="<a href=../c.html>") == ["site/c.html"]
    assert picked("a::attr(href)", html="<a href='http://[no'>") == ["http://[no"]
    assert picked("a::attr(href)", rows="a", html="<a href=1></a><a href=2>") == [
        f"http://shop.test/a/{n}" for n in "12"
    ]
    assert picked("tr", html="<table><tr><td>a<td>b</table>") == ["a\nb"]


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        ("//div", "XPath"),
        ("div[", "not a CSS"),
        ("a::href", "::attr(name)"),
        ("", "not a CSS"),
        ("p:contains(a)", "lexbor"),
    ],
)
def test_mistakes_are_found_before_the_run(selector, message):
    with pytest.raises(flow.SpecError) as refusal:
        flow.run_operator("extract", {"fields": {"a": selector}}, PAGES)
    assert message in str(refusal.value)
