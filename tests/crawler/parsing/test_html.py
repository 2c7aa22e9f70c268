import pytest
from ada_url import join_url
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from crawler import parsing
from crawler.parsing import Source, Unreadable, Wanted
from crawler.parsing.document import MAX_LINKS

URL = "http://example.org/dir/page?x=1"


def parse(markup, content_type="text/html", **how):
    return parsing.parse(
        Source(markup.encode() if isinstance(markup, str) else markup, content_type, URL, Wanted(**how))
    )


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<p>un<b>believ</b>able</p><P>next<Br>line", "unbelievable\nnext\nline"),
        ("<table><tr><td>a<td>b<tr><th>c</table>after", "a\nb\nc\nafter"),
        ("a<script>x<p>y</script><style>p{}</style><noscript>z</noscript><template>t</template>b", "ab"),
        ("<div>one</div>two<span hidden>secret</span> \n three&nbsp;four", "one\ntwo three four"),
        ("<pre>x = 1\ny = <i>2</i></pre>", "x = 1\ny = 2"),
        ("<body hidden><h2>shown later</h2>text<hr/>end", "shown later\ntext\nend"),
        ("<p>a<param>b<pro-file>c</pro-file>d", "abcd"),
        ("<frameset><frame src=x></frameset>", ""),
    ],
)
def test_text_is_what_a_reader_sees(markup, text):
    assert parse(markup).text == text


def test_the_title_stays_text_and_is_not_an_images():
    assert parse("<title> a<p>b\n &amp; c</title>").title == "a<p>b & c"
    assert parse("<body><svg><title>icon</title></svg>").title is None


def test_plain_text_is_kept_as_it_is():
    page = parse("a <b>\n\n c", "text/plain")
    assert (page.text, page.links.urls) == ("a <b>\n\n c", [])


def test_links_are_absolute_and_distinct():
    markup = """<a href="a#1">one</a><a href="a#2">one</a><a href=a><img alt="two"></a><a href="#top">self</a><a href>
        <a href="?x=2">query</a><a href="mailto:a@b.c">mail</a><a href="http://[">bad</a><iframe src="/f"></iframe>"""
    links = parse(markup).links
    assert list(links) == [
        ("http://example.org/dir/a", "one"),
        ("http://example.org/dir/a", "two"),
        ("http://example.org/dir/page?x=2", "query"),
        ("http://example.org/f", ""),
    ]
    assert links.unparsable == 1
    assert parse(markup, anchors=False).links.urls == list(dict.fromkeys(links.urls))


@pytest.mark.parametrize("content", ["0; url=next", "5;URL='next'", "0,next", " 1.5 ; Url = next"])
def test_a_meta_refresh_is_a_link(content):
    assert parse(f'<meta http-equiv="Refresh" content="{content}">').links.urls == ["http://example.org/dir/next"]


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from(["../", "./", "..", ".", "/", "a", "b.html", "-", "%2e", "é", "?q"]), max_size=7).map(
        "".join
    )
)
def test_a_link_leads_where_the_url_standard_says(href):
    assume(not href.startswith("//"))
    assert parse(f'<a href="{href}">').links.urls == [url for url in [join_url(URL, href)] if url != URL]


def test_links_past_the_limit_are_counted():
    links = parse("".join(f"<a href={n}></a>" for n in range(MAX_LINKS + 7)), anchors=False).links
    assert (len(links.urls), links.surplus) == (MAX_LINKS, 7)


def test_deep_nesting_is_refused_but_a_long_page_is_not():
    with pytest.raises(Unreadable, match="nested"):
        parse("<ul><li>" * 11_000 + "</ul>" * 11_000)
    assert parse("<div>x<p>y<br><img src=a><path/></div>" * 11_000).text.count("x") == 11_000


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (b"\xef\xbb\xbf<meta charset=koi8-r>" + "é".encode(), "text/html; charset=latin-1"),
        ("<meta charset=utf-8>é".encode("utf-16"), "text/html; charset=utf-8"),
        (b"<meta charset=koi8-r>\xe9", "text/html; charset=ISO-8859-1"),
        (b"<meta charset=macintosh>\x8e", "text/html"),
    ],
)
def test_a_byte_order_mark_outranks_the_header_which_outranks_meta(body, content_type):
    assert parse(body, content_type).text == "é"
