"""The native reader and the Python one read the same."""

from random import Random

from crawler.parsing.encoding import html_in_utf8
from crawler.parsing.html import native, walk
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
