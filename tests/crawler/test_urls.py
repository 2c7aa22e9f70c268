import json

import pytest

from crawler.web.urls import host_of, registered_domain, resolve, trap, typed_url, without_session

BASE = "http://example.org/dir/page.html"


def outcome(base, href):
    try:
        return resolve(base, href)
    except ValueError:
        return ValueError


def expected(case):
    if case.get("failure"):
        return ValueError
    if case["protocol"] not in ("http:", "https:"):
        return None
    if "" in case["hostname"].removesuffix(".").split("."):
        return ValueError
    target = case["href"].partition("#")[0].split("/", 3)[3]
    return f"{case['protocol']}//{case['host']}/{target}"


def test_the_web_platform_cases(shared):
    entries = json.loads(next((shared / "data/web/wpt-url").glob("*.json")).read_text())
    cases = [
        case for case in entries if isinstance(case, dict) and not any("\ud800" <= c <= "\udfff" for c in case["input"])
    ]
    cases = [case for case in cases if case.get("relativeTo") != "any-base"]  # these fail only for want of a base
    assert sum(isinstance(expected(case), str) for case in cases) > 230
    assert [case for case in cases if outcome(case["base"] or "about:blank", case["input"]) != expected(case)] == []


@pytest.mark.parametrize(
    ("href", "url"),
    [
        (" ../Ab#part\n", "http://example.org/Ab"),
        ("/a%26b&c%e9", "http://example.org/a%26b&c%e9"),
        ("HTTPS://Example.ORG:443", "https://example.org/"),
        ("//user:secret@example.org/@me", "http://example.org/@me"),
        ("/?utm_source=", "http://example.org/"),
        ("/?b=1&UTM_Medium=x&a=2&fbclid=3", "http://example.org/?b=1&a=2"),
        ("/cart;jsessionid=A1?PHPSESSID=b&item=4", "http://example.org/cart?item=4"),
        ("/(S(lit3py55t21z5v55vlm25s55))/order.aspx", "http://example.org/order.aspx"),
        ("/?sid=0123456789abcdef", "http://example.org/?sid=0123456789abcdef"),
        ("/story?sid=412&session_id=7&gclid_page=1", "http://example.org/story?sid=412&session_id=7&gclid_page=1"),
        ("/list?", "http://example.org/list?"),
        ("mailto:someone@example.org", None),
        ("javascript:void(0)", None),
        ("http://[oops/", ValueError),
        ("http://a..example.org/", ValueError),
        (f"http://{'a' * 64}.org/", ValueError),
        (f"http://{'a' * 63}.org./", f"http://{'a' * 63}.org./"),
    ],
)
def test_resolve(href, url):
    assert outcome(BASE, href) == url


@pytest.mark.parametrize(
    ("text", "url"),
    [
        (" example.org\u00a0", "https://example.org/"),
        ("<HTTP://Example.org/A b>", "http://example.org/A%20b"),
        ("www.bücher.de/x?utm_source=mail", "https://www.xn--bcher-kva.de/x"),
        ("localhost:8080/docs", "http://localhost:8080/docs"),
        ("127.0.0.1", "http://127.0.0.1/"),
        ("[::1]:81", "http://[::1]:81/"),
        ("//example.org:443", "https://example.org/"),
        ("example.org/go?to=https://other.org/", "https://example.org/go?to=https://other.org/"),
    ],
)
def test_a_seed_as_people_type_it(text, url):
    assert typed_url(text) == url


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" ", "empty"),
        ("ftp://example.org/", "not an http"),
        ("https//example.org", "colon"),
        ("/docs/", "no host"),
        ("two words", "no valid host"),
        ("http://example.org:99999/", "no valid host"),
        ("http://a.org/, http://b.org/", "more than one"),
        ("https://me:secret@example.org/", "user name or password"),
        ("me:secret@example.org", "user name or password"),
    ],
)
def test_a_bad_seed_gets_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        typed_url(text)
    assert "secret" not in str(raised.value)


def test_hosts_and_their_domains():
    assert host_of(resolve(BASE, "https://Example.org:443/x")) == "example.org"
    assert host_of("http://[::1]:81/x/y") == "[::1]:81"
    domains = {
        "www.bbc.co.uk:8080": "bbc.co.uk",
        "a.b.example.org.": "example.org",
        "docs.someone.github.io": "someone.github.io",
        "localhost:81": "localhost",
        "127.0.0.2:81": "127.0.0.2",
        "[::1]": "[::1]",
    }
    assert {host: registered_domain(host) for host in domains} == domains


@pytest.mark.parametrize(
    "target",
    [
        "/a" * 4,
        "/x" + "/a/b" * 4 + "/i.html",
        "/a/b/a/c/a/d/a/e/a/f/a/g/a",
        "/1" * 41,
        "/?" + "p=1&" * 4,
        "/" + "x" * 5000,
    ],
    ids=lambda target: target[:30],
)
def test_traps(target):
    assert trap("http://a" + target)


@pytest.mark.parametrize(
    "target",
    ["/", "/list?page=400", "/2011/11/11/11/11/", "/std/std/std/index.html", "/a/a/a/ab", "/?t=a&t=b&t=c&t=d&t=e"],
)
def test_honest_urls_are_no_traps(target):
    assert trap("http://a" + target) is None


def test_a_doubtful_session_id_is_dropped_only_on_request():
    assert without_session("http://a/?Session_ID=0123456789abcdef&sid=412") == "http://a/?sid=412"
    assert without_session("http://a/?sid=0123456789abcdef") == "http://a/"
