"""A package of someone else's adds a fetcher, a parser and a sink, with the manual's own code where it gives some."""

import re
import subprocess
import sys

import polars as pl

from tests.processes import ROOT

PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "outside"
version = "1"

[project.entry-points]
"flow.fetchers" = {shelf = "shelf:Shelf"}
"flow.parsers" = {"text/gemini" = "flow_gemini:parse"}
"flow.sinks" = {inbox = "inbox_sink:InboxSink"}

[tool.hatch.build.targets.wheel]
include = ["*.py"]
"""

FETCHER = """
from crawler.fetching import Answer, Fetcher

class Shelf(Fetcher):
    async def fetch(self, request):
        text = self.settings.options.get(request.url.rpartition("/")[2])
        return Answer(200, [("Content-Type", "text/gemini")], text.encode()) if text else Answer(404, [])
"""


def code_of(page, having):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)
    return next(block for block in blocks if having in block)


def test_an_installed_package_adds_a_fetcher_a_parser_and_a_sink(flows):
    flows.write(PROJECT, "package/pyproject.toml")
    flows.write(FETCHER, "package/shelf.py")
    flows.write(code_of("web-formats.md", "def parse("), "package/flow_gemini.py")
    flows.write(code_of("writing-a-sink.md", "class InboxSink"), "package/inbox_sink.py")
    site, inbox = flows.folder / "site", flows.folder / "inbox"
    install = ["install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", *install, flows.folder / "package"], check=True)
    inbox.mkdir()
    spec = flows.write(f"""
        [flow]
        dashboard = false

        [operators.web]
        type = "crawl"
        seeds = ["http://127.0.0.1:1/home"]
        delay = "0s"
        types = "text/gemini"
        fetcher = "shelf"
        fetcher_options = {{home = "# Home\\n=> next", next = "# Next"}}

        [operators.save]
        type = "write"
        input = "web"
        path = "inbox://{inbox}"
        columns = ["title"]
    """)
    flows.run("run", spec, env={"PYTHONPATH": f"{ROOT}:{site}"})
    [delivered] = inbox.iterdir()
    assert pl.read_ndjson(delivered)["title"].to_list() == ["Home", "Next"]
