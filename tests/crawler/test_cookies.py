import pytest

from crawler.web.cookies import MAX_COOKIES, CookieJars, cookie_header, parse_set_cookie
from flow import SpecError
from flow.spec.compile import compile_spec

HOST = "www.shop.co.uk"


def sent_after(*headers, to=HOST, may_share=True):
    jars = CookieJars()
    for header in headers:
        cookie = parse_set_cookie(header, f"http://{HOST}/d/x")
        jars.remember(HOST, [cookie] if cookie else [], may_share)
    return cookie_header(jars.for_host(to), f"http://{to}/d/y")


@pytest.mark.parametrize(
    ("headers", "sent"),
    [
        (["a=1; expires=Sat, 01 Mai 2027 00:00:00 GMT", "b=2; Max-Age=soon"], "a=1; b=2"),
        (["a=1", "a=; Expires=Thu, 01-Jan-70 00:00:01 GMT", "b=2; Expires=Thu Jan 01 1970 00:00:00 GMT+0000"], ""),
        (["a=1; Max-Age=9; Expires=Thu, 01 Jan 1970 00:00:00 GMT"], "a=1"),
        (['a={"x": 1, "é": 2}'], 'a={"x": 1, "é": 2}'),
        (["a=1; Path=/", "a=2; Path=/d"], "a=2; a=1"),
        (["a=1", "a=2; Domain=shop.co.uk"], "a=2"),
        (["a=1; Domain=co.uk", "b=1; Domain=op.co.uk", "c=1; Domain=other.org", "d=1\r2"], ""),
    ],
)
def test_what_is_sent_back(headers, sent):
    assert sent_after(*headers) == sent


def test_a_domains_hosts_share_its_cookies_unless_they_may_be_a_login():
    headers = ["own=1", "all=1; Domain=.Shop.co.uk", f"www=1; Domain={HOST}"]
    assert sent_after(*headers, to="img.shop.co.uk") == "all=1"
    assert sent_after(*headers, to="img.shop.co.uk", may_share=False) == ""


def test_a_full_jar_drops_the_expired_and_then_the_oldest():
    assert sent_after("first=1", *(f"n{n}=; Max-Age=0" for n in range(400)), "last=1") == "first=1; last=1"
    assert sent_after(*(f"n{n}=1" for n in range(MAX_COOKIES + 1))).startswith("n1=1; ")


@pytest.mark.parametrize("given", ["9f2c41d07be3", "9f2c41d07be3==", "9f2c41/d07be3=", "a=1; 9f2c41d07be3"])
def test_a_value_without_its_name_is_refused_and_not_shown(crawl, given):
    with pytest.raises(SpecError, match="name=value") as refusal:
        compile_spec(crawl.spec("http://a.test", hosts={"a.test": {"cookies": given}}))
    assert "9f2c41" not in str(refusal.value)
