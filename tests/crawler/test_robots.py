import codecs
import re

import pytest

from crawler.web.robots import MAX_BYTES, Robots

STRINGS = rb'((?:"(?:[^"\\]|\\.)*"\s*)+)'


def unquoted(strings):
    return b"".join(codecs.escape_decode(part)[0] for part in re.findall(rb'"((?:[^"\\]|\\.)*)"', strings))


def specification_cases(folder):
    for path in sorted(folder.glob("*.textproto")):
        for test in re.sub(rb"(?m)^\s*#.*", b"", path.read_bytes()).split(b"robotstxt:")[1:]:
            body = unquoted(re.match(rb"\s*" + STRINGS, test)[1])
            for case in test.split(b"testurl:")[1:]:
                url, agent = re.match(rb"\s*" + STRINGS + rb"useragent:\s*" + STRINGS, case).groups()
                if b"GOOGLE_SPECIFIC" not in case:
                    yield body, unquoted(agent).decode(), unquoted(url).decode(), b"DISALLOWED" not in case


def test_the_specification_cases(shared):
    cases = list(specification_cases(shared / "data/web/robots-google-spec"))
    differing = [(url, allowed) for body, agent, url, allowed in cases if Robots(body, agent).allows(url) != allowed]
    assert len(cases) > 100
    # The cases predate RFC 9309, whose section 2.2.2 has both sides' escapes normalised before they are compared.
    assert differing == [("http://foo.bar/foo/bar/ツ", False)] * 2 + [("http://foo.bar/foo/bar/baz", False)]


@pytest.mark.parametrize(
    ("name", "agent", "allowed", "forbidden"),
    [
        ("rfc9309-example-simple-robots", "foobot", ["/example/page.html", "/robots.txt"], ["/", "/example/"]),
        ("rfc9309-example-simple-robots", "bazbot", ["/example/"], ["/example/page.html"]),
        ("rfc9309-example-simple-robots", "quxbot", ["/example/page.html", "/a.gif"], []),
        ("rfc9309-example-simple-robots", "flow", ["/publications/", "/a.gifs"], ["/example/", "/a.gif"]),
        ("rfc9309-example-longest-match-robots", "foobot", ["/example/page/"], ["/example/page/disallowed.gif"]),
        ("rfc9309-example-rule-group-merging", "examplebot", ["/"], ["/foo", "/bar", "/baz"]),
        ("crawl-delay-group-merging", "mybot", ["/"], ["/private/"]),
        ("merge-rules", "wget", ["/foo/bar"], ["/tmp/bar"]),
        ("directive-typos-robots", "bot1", ["/"], ["/desallow/", "/dissalow/"]),
        ("format-errors-robots", "bot1", ["/no-colon-useragent/"], ["/whitespace-before-colon/", "/no-colon/"]),
        ("robots-with-utf8-bom", "flow", ["/"], ["/profile"]),
        ("robots-with-utf16le-bom", "flow", ["/"], ["/profile"]),
        ("robots-with-utf16be-bom", "flow", ["/"], ["/profile"]),
    ],
)
def test_published_examples(shared, name, agent, allowed, forbidden):
    robots = Robots((shared / f"data/web/robots-crawler-commons/{name}.txt").read_bytes(), agent)
    assert [path for path in allowed + forbidden if robots.allows("http://example.org" + path)] == allowed


def test_real_files_are_read_and_their_first_rule_is_obeyed(shared):
    opening = re.compile(rb"(?:\xef\xbb\xbf)?user-agent: \*[\r\n]+disallow: (/[\w/]*)[\r\n]", re.IGNORECASE)
    obeyed = marked = 0
    for path in (shared / "data/web/robots-real/files").iterdir():
        body = path.read_bytes()
        robots = Robots(body, "flow")
        if (first := opening.match(body)) and not re.search(rb"(?i)(?<!dis)allow", body):
            assert not robots.allows("http://example.org" + first[1].decode()), path.name
            obeyed, marked = obeyed + 1, marked + body.startswith(codecs.BOM_UTF8)
    assert obeyed > 100
    assert marked > 5


@pytest.mark.parametrize("agent", ["flow", "Flow/0.1 (+mailto:bot@example.org)", "Mozilla/5.0 (compatible; flow/1)"])
def test_only_the_whole_name_matches(agent):
    others = b"".join(b"User-agent: %s\nDisallow: /\n" % name for name in (b"f", b"flower", b"bot", b"flow-x"))
    assert Robots(others, agent).allows("http://example.org/")
    assert not Robots(others + b"User-agent: FLOW/2\nDisallow: /", agent).allows("http://example.org/")


def test_a_delay_is_for_the_agents_above_it_and_ends_no_group():
    body = b"User-agent: a\nCrawl-delay: 86400\nUser-agent: b\nDisallow: /x\nUser-agent: *\nCrawl-delay: 0.5"
    assert [Robots(body, agent).delay for agent in "abc"] == [86400, None, 0.5]
    assert [Robots(body, agent).allows("http://example.org/x") for agent in "abc"] == [False, False, True]
    assert Robots(b"User-agent: *\nCrawl-delay: nan", "a").delay is None


def test_sitemaps_belong_to_no_group():
    body = b"Sitemap: /a.xml\rUser-agent: x\rSitemap: http://example.org/b.xml # new\rSitemap: /a.xml\rSitemap:"
    assert Robots(body, "flow").sitemaps == ["/a.xml", "http://example.org/b.xml"]


def test_odd_bodies():
    assert Robots(b"<!doctype html><p>Disallow: /</p>", "flow").allows("http://example.org/")
    assert not Robots(b"User-agent: *\nDisallow: /caf\xe9", "flow").allows("http://example.org/caf%E9")
    assert Robots("User-agent: *\n# a\u2028Disallow: /".encode(), "flow").allows("http://example.org/")


def test_a_huge_file_counts_up_to_its_last_whole_line():
    head = b"User-agent: *\nDisallow: /first\n"
    body = head + b"#" * (MAX_BYTES - len(head) - len(b"\nDisallow: /")) + b"\nDisallow: /last\n"
    robots = Robots(body, "flow")
    assert [robots.allows(f"http://example.org/{path}") for path in ("first", "other", "last")] == [False, True, True]
