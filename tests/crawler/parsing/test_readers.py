"""The native reader and the Python one read the same."""

import shutil
import subprocess
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from random import Random
from zipfile import ZipFile

import pytest
from hatchling.builders.wheel import WheelBuilder
from selectolax import lexbor

from crawler.parsing.encoding import html_in_utf8
from crawler.parsing.html import native, walk
from hatch_build import compile_module
from tests.crawler.parsing.markup import random_markup


def assert_equal(markup):
    ours, theirs = native.build_tree(markup), walk.build_tree(markup)
    assert native.read_page(ours, True) == walk.read_page(theirs, True), markup[:2000]
    return ours


def test_on_random_markup():
    random, words = Random(1), 0
    for _ in range(1500):
        tree = assert_equal(random_markup(random))
        node = random.choice(list(tree.root.traverse(include_text=True)))
        assert native.read_text(node) == walk.read_text(node), tree.raw_html
        words += len(native.read_text(tree.root).split())
    assert words > 10_000


def test_on_real_pages(shared):
    paths = sorted((shared / "data/content/pages").iterdir())[::12]
    for path in paths:
        assert_equal(html_in_utf8(path.read_bytes(), None))
    assert len(paths) > 10


WITHOUT_A_COMPILER = """
import sys
sys.modules["crawler.parsing.html._reader"] = sys.modules["crawler.parsing._join"] = None
from crawler.parsing import Source, html, parse
html.warn_if_slow(), html.warn_if_slow()
page = parse(Source(b"<p>one<a href=../b>two", "text/html", "http://a/x/y"))
print(page.text, *page.links.urls)
"""


def test_without_the_native_modules_it_reads_on_and_says_so_once():
    ran = subprocess.run([sys.executable, "-c", WITHOUT_A_COMPILER], capture_output=True, text=True)
    assert (ran.stdout, ran.stderr.count("more slowly")) == ("onetwo http://a/b\n", 1)


@pytest.mark.parametrize(("compiler", "is_native"), [("cc", True), ("no-such-compiler", False)])
def test_a_wheel_has_the_native_modules_if_they_can_be_built(tmp_path, monkeypatch, compiler, is_native):
    monkeypatch.setenv("CC", compiler)
    [wheel] = WheelBuilder(str(Path(__file__).parents[3])).build(directory=str(tmp_path), versions=["standard"])
    modules = [name for name in ZipFile(wheel).namelist() if name.endswith(".so")]
    assert ("crawler/parsing/html/_reader.abi3.so" in modules, "-cp311-abi3-" in wheel) == (is_native, is_native)
    assert len(modules) == len(set(modules)) and bool(modules) == is_native


@pytest.mark.parametrize(
    ("field", "moved"),
    [
        ("void *node[12]", "a text"),
        ("void *source_and_text[4]", "a token's attributes"),
        ("void *memory", "the count of nodes"),
    ],
)
def test_a_field_that_lexbor_has_moved_is_noticed(tmp_path, field, moved):
    sources = shutil.copytree(Path(native.__file__).with_name("c"), tmp_path / "c")
    header = sources / "lexbor.h"
    header.write_text(header.read_text().replace(field, f"void *added; {field}"))
    compile_module(sources.glob("*.c"), tmp_path / "_reader.abi3.so", "-O0")
    module = module_from_spec(spec_from_file_location("_reader", tmp_path / "_reader.abi3.so"))
    assert module.bind(lexbor.__file__.encode(), {}, {}, {}, bytes(0x10000)) == moved
