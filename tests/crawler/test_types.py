"""Answers that are not HTML: the option `types`, and parsers from other packages."""

import json

import pytest

from crawler.parsing import Source, Types
from tests.crawler.parsing.pdfs import make_pdf, saying
from tests.crawler.sites import Reply, page
from tests.processes import ROOT

PDF = make_pdf(saying("Tide tables"))
FILES = {
    "/a.pdf": Reply(PDF, type="application/pdf"),
    "/get?id=7": Reply(PDF, type="application/octet-stream"),
    "/bad.pdf": Reply(b"%PDF-1.4", type="application/pdf"),
    "/b.csv": Reply(b"a,b\n\xff", type="binary/octet-stream"),
    "/c.png": Reply(b"\x89PNG\0", type="image/png"),
}


def as_json(value):
    return Reply(json.dumps(value), type="application/vnd.api+json")


@pytest.mark.parametrize(
    ("content_type", "path", "start", "kind"),
    [
        ("Text/HTML ; charset=x", "/", b"", "text/html"),
        ("text/html", "/get.php", b"%PDF-1.7", "application/pdf"),
        (
            "application/octet-stream",
            "/a.XLSX?v=2",
            b"PK",
            "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        ),
        ("application/octet-stream", "/a.html", b"<html>", "application/octet-stream"),
        (None, "/", b"<p>a", "text/html"),
        ("nonsense", "/", b"words", "text/plain"),
    ],
)
def test_the_type_of_a_body(content_type, path, start, kind):
    assert Source(start, content_type, f"http://a{path}").media_type == kind


def test_an_extension_in_place_of_a_type_gets_a_hint():
    with pytest.raises(ValueError, match='did you mean "text/csv"'):
        Types.named(["CSV"])


def test_pdfs_alone_become_rows_and_pages_still_lead_to_them(serve, crawl):
    site = serve({"/": page("/list"), "/list": page(*FILES), **FILES})
    result = crawl(site, types=["pdf"])
    assert result.texts == {"/a.pdf": "Tide tables", "/get?id=7": "Tide tables"}
    assert result.errors == {"/bad.pdf": "it is a broken PDF"}


def test_any_other_type_is_kept_as_its_body(serve, crawl):
    site = serve({"/": page(*FILES), **FILES})
    rows = crawl(site, types=["text/csv", "image/*"], columns=["url", "text", "html", "body"])["main"]
    assert sorted(rows.rows()) == [(site.url + path, None, None, FILES[path].body) for path in ("/b.csv", "/c.png")]


def test_urls_in_json_are_followed(serve, crawl):
    site = serve({"*": as_json({}), "/cut": Reply('{"a": [1,', type="application/json")})
    items = [{"url": "/1", "unit": "/kg"}, {"see": f"{site.url}/2", "search_url": f"{site.url}/s{{?q}}"}]
    site.pages["/"] = as_json({"items": items, "next": "/cut"})
    result = crawl(site, types=["json"])
    assert result.paths == ["/", "/1", "/2"] and json.loads(result.texts["/"])["items"] == items
    assert "not valid JSON" in result.errors["/cut"]
    assert site.asked("/")[0].headers["Accept"].startswith("application/json")


def test_follow_picks_urls_from_json_by_a_path(serve, crawl):
    site = serve({"/": as_json({"items": [{"id": "a"}, {"id": "b"}], "url": "/other"}), "*": as_json([])})
    assert crawl(site, types=["json"], follow="$.items[*].id").paths == ["/", "/a", "/b"]


PLUG_IN = """
import sys
from crawler.parsing import Document

def parse(source):
    title, *links = source.text().split()
    return Document(title, f"Polars: {'polars' in sys.modules}", source.links(links))
"""


def test_workers_find_another_packages_parser_and_never_import_polars(serve, flows):
    """Polars would cost each worker 40 MB. The last page is parsed after one of every built-in type."""
    folder = flows.folder / "site-packages"
    (folder / "notes-1.dist-info").mkdir(parents=True)
    (folder / "notes-1.dist-info/METADATA").write_text("Name: notes\nVersion: 1\n")
    (folder / "notes-1.dist-info/entry_points.txt").write_text("[flow.parsers]\ntext/x-note = notes:parse\n")
    (folder / "notes.py").write_text(PLUG_IN)
    site = serve(
        {
            "/robots.txt": Reply("User-agent: *\nDisallow: /private", type="text/plain"),
            "/": Reply("<urlset><url><loc>/page</loc></url></urlset>", type="text/xml"),
            "/page": Reply(page("/note").encode("utf-16"), headers={"Set-Cookie": "a=1"}),
            "/note": Reply("First /json", type="text/x-note"),
            "/json": as_json({"url": "/pdf"}),
            "/pdf": Reply(make_pdf(saying("text"), link=b"/last"), type="application/pdf"),
            "/last": Reply("Last", type="text/x-note"),
        }
    )
    (flows.folder / "spec.toml").write_text(f"""
        flow.workers = 1
        operators.out = {{type = "write", input = "web", path = "out.jsonl", columns = ["title", "text"]}}
        [operators.web]
        type = "crawl"
        seeds = ["{site.url}"]
        delay = "0s"
        types = ["html", "json", "pdf", "text/*"]
    """)
    flows.run("run", "spec.toml", env={"PYTHONPATH": f"{ROOT}:{folder}"})
    rows = [json.loads(line) for line in (flows.folder / "out.jsonl").read_text().splitlines()]
    assert len(rows) == 5 and {"title": "Last", "text": "Polars: False"} in rows
