"""The default mode reads every record of a layout from three examples, and nothing else."""

from pathlib import Path

import pytest

from tests.operators.dipre.sites import BOOKS, listing, mine, page, pairs, tuples

TABLE = "<table><tr><th>Title</th><th>Author</th></tr>{}</table>"
LAYOUTS = {
    "plain items": ("<li>{0} by {1}</li>", "<ol>{}</ol>"),
    "author first": ("<li>{1}: <cite>{0}</cite></li>", "<ul>{}</ul>"),
    "links, ids and years": (
        '<li id="b{n}"><a href="/b/{n}">{0}</a> (18{n}) – <a href="/a/{n}">{1}</a></li>',
        "<ul>{}</ul>",
    ),
    "some links": (['<li><a href="/{n}">{0}</a> by {1}</li>'] * 3 + ["<li>{0} by {1}</li>"], "<ul>{}</ul>"),
    "ratings": (["<li><b>{0}</b> ★★★ {1}</li>"] * 3 + ["<li><b>{0}</b> ★☆ {1}</li>"], "<ul>{}</ul>"),
    "remarks": (["<li>{0}, by {1} (read twice)</li>", "<li>{0}, by {1}</li>"], "<ul>{}</ul>"),
    "quotes and brackets": ("<p>{n}. “{0}” ({1})</p>", "{}"),
    "line breaks": ("{0} / {1}<br>", "<p>{}</p>"),
    "two lines each": ("<b>{0}</b><br>{1}<br><br>", "<div>{}</div>"),
    "preformatted": ("{0} -- {1}", "<pre>{}</pre>"),
    "one paragraph": ("<em>{0}</em> by <b>{1}</b>,", "<p>I have read {}</p>"),
    "touching spans": ('<div><span class="t">{0}</span><span class="a">{1}</span></div>', "{}"),
    "table": (['<tr class="odd"><td>{0}<td>{1}', '<tr class="even"><td>{0}<td>{1}'], TABLE),
    "optional cell": (["<tr><td>{0}<td>{1}", "<tr><td>{0}<td>signed<td>{1}"], "<table>{}</table>"),
    "definitions": ("<dt>{0}</dt><dd>{1}</dd>", "<dl>{}</dl>"),
    "headings": ("<h3>{0}</h3><p>by {1}</p><p>A fine book, number {n}.</p>", "{}"),
    "cards": ('<div class="col"><div class="card c{n}"><img><h3>{0}</h3><p>{1}</p><p>${n}</p></div></div>', "{}"),
    "linked cards": ('<a class="card" href="/{n}"><div>{0}</div><div>{1}</div></a>', "{}"),
    "flat labels": ("<dt>Title<dd>{0}<dt>Year<dd>18{n}<dt>Author<dd>{1}", "<dl>{}</dl>"),
    "labels": (
        ["<div><h2>{0}</h2><dl><dt>Author<dd>{1}</dl></div>"] * 3
        + ["<div><h2>{0}</h2><dl><dt>Editor<dd>Some One<dt>Author<dd>{1}</dl></div>"],
        "{}",
    ),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_record_is_read(name):
    assert tuples(mine({"a/list.html": listing(BOOKS, *LAYOUTS[name])})["main"]) == set(BOOKS)


@pytest.mark.parametrize("name", ["definitions", "cards", "table"])
def test_a_record_that_lacks_a_field_does_not_borrow_its_neighbours(name):
    source = listing([*BOOKS[:5], ("Beowulf", ""), ("", "Homer"), *BOOKS[5:]], *LAYOUTS[name])
    assert tuples(mine({"a/list.html": source})["main"]) == set(BOOKS)


def test_a_page_for_each_record():
    pages = {
        f"a/books/{n}.html": page(f"<h1>{t}</h1><div><p>Written by {a}</p></div>") for n, (t, a) in enumerate(BOOKS)
    }
    assert tuples(mine(pages)["main"]) == set(BOOKS)


def test_three_fields_of_short_codes_beside_another_table():
    units = pairs("m | metre | L\ns | second | T\nkg | kilogram | M\nA | ampere | I\nK | kelvin | Θ\nmol | mole | N")
    prefixes = pairs("k | kilo | 3\nM | mega | 6\nG | giga | 9")
    row, table = "<tr><td>{2}<td>{0}<td>{1}", "<table><tr><th>%s<th>Symbol<th>Name</tr>{}</table>"
    pages = {"a/si.html": listing(units, row, table % "Dimension") + listing(prefixes, row, table % "Power")}
    assert tuples(mine(pages, units[:3], ("symbol", "name", "dimension"))["main"]) == set(units)


@pytest.mark.parametrize(
    ("books", "record"),
    [
        (
            "こころ | 夏目漱石\n羅生門 | 芥川龍之介\n舞姫 | 森鷗外\n鼻 | 芥川龍之介\n人間失格 | 太宰治",
            "<li>{1}『{0}』</li>",
        ),
        ("Идиот | Достоевский\nНос | Гоголь\nЧайка | Чехов\nОтцы и дети | Тургенев", "<li>«{0}» — {1}</li>"),
    ],
)
def test_other_scripts(books, record):
    books = pairs(books)
    assert tuples(mine({"a/list.html": listing(books, record)}, books[:2])["main"]) == set(books)


def test_a_key_with_several_right_values():
    works = {author: [title for title, other in BOOKS if other == author] for _, author in BOOKS}
    body = "".join(f"<h2>{author}</h2><ul><li>{'<li>'.join(titles)}</ul>" for author, titles in works.items())
    expected = [(author, title) for title, author in BOOKS]
    assert tuples(mine({"a/list.html": page(body)}, expected[:3], ("author", "title"))["main"]) == set(expected)


@pytest.mark.parametrize(
    "header",
    [
        "<tr><th>Work<th>Writer",
        "<thead><tr><td>Work<td>Writer</thead>",
        "<tr><td><b>Work</b><td><b>Writer</b>",
        "<tr><td>Title<td>Author",
        "<tr><td>Book<td>Written by",
    ],
)
def test_a_header_row_is_no_record(header):
    source = listing(BOOKS, "<tr><td>{0}<td>{1}", f"<table>{header}{{}}</table>")
    assert tuples(mine({"a/list.html": source}, BOOKS[2:5])["main"]) == set(BOOKS)


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ("<div><p>{0}<p>{1}</div>", "<div><p>Just In<p>{0}<p>{1}</div>"),
        ("<div><p>{0}<p>{1}</div>", "<div><p>{0}<p>{1}<p>Just In</div>"),
        ("<div><h3>{0}</h3><p class=s>{1}</div>", "<div><p class=s>Just In<h3>{0}</h3><p class=s>{1}</div>"),
        ("<div class=card><h3>{0}</h3><p>{1}</div>", "<div class='sold card'><h3>{0}</h3><p>{1}</div>"),
        ("<div class='new card'><h3>{0}</h3><p>{1}</div>", "<div class='sold card'><h3>{0}</h3><p>{1}</div>"),
        ("<div><h3>{0}</h3><p>{1}</div>", "<div><h3>{0}<sup>[2]</sup></h3><p>{1}<sup><a>[note 3]</a></sup></div>"),
    ],
)
def test_records_with_a_badge_a_state_or_a_footnote_that_the_examples_lack(usual, odd):
    source = listing(BOOKS, [usual] * 3 + [odd], "{}")
    assert tuples(mine({"a/list.html": source}, BOOKS[:3])["main"]) == set(BOOKS)


@pytest.mark.parametrize("place", [50, 51, 52])
def test_one_unusual_record_in_a_long_list(place):
    books = [(f"{title} {ending}", author) for ending in "ABCDEFGHIJ" for title, author in BOOKS]
    records = ["<div><h3>{0}</h3><p><i>{1}</i></div>"] * len(books)
    records[place] = "<div><h3>{0}</h3><p><b>Signed</b> <i>{1}</i></div>"
    assert tuples(mine({"a/list.html": listing(books, records, "{}")}, books[:3])["main"]) == set(books)


def test_a_cell_that_spans_rows_belongs_to_each():
    works = {author: [title for title, other in BOOKS if other == author] for _, author in BOOKS}
    rows = (f"<tr><td rowspan={len(titles)}>{author}<td>{'<tr><td>'.join(titles)}" for author, titles in works.items())
    source = page(f"<table><tr><th>Author<th>Title{''.join(rows)}</table>")
    assert tuples(mine({"a/list.html": source})["main"]) == set(BOOKS)


ROW_OF_DIVS = "<div class=row><div>{0}</div><div>{1}</div><div>18{n}</div></div>"


@pytest.mark.parametrize(
    ("record", "around"),
    [
        (ROW_OF_DIVS, "<div class='row top'><div>Werk</div><div>Verfasser</div><div>Jahr</div></div>{}"),
        (ROW_OF_DIVS, "<div class='row table-header'><div>Work</div><div>Writer</div><div>2024</div></div>{}"),
        (ROW_OF_DIVS, "<div class=row><div>Title</div><div>Author</div><div>Year</div></div>{}"),
        ("<tr><td>{0}<td>{1}", "<table>{}<tr><td>Total:<td>Some Books</table>"),
        ("{0:50}{1}", "<pre>Title        Author\n{}</pre>"),
        ("{0}\t{1}", "<pre>{}</pre>"),
        (
            ["<li><h3>{0}</h3><p>{1}</p>"] * 3
            + ["<li><h3>{0}</h3><p>{1}</p><li class=x><h3>Join Us</h3><p>Our Club</p>"],
            "<ul>{}</ul>",
        ),
    ],
)
def test_headings_totals_and_notices_are_no_records(record, around):
    assert tuples(mine({"a/list.html": listing(BOOKS, record, around)}, BOOKS[2:5])["main"]) == set(BOOKS)


def test_a_record_stays_though_it_is_a_little_like_headings_or_totals():
    rows = [(f"Title {n}", f"Author {n * n}") for n in range(1, 13)] + [("Total", "Author 0")]
    table = listing(rows, "<tr><td>{0}<td>{1}", "<table>{}</table>")
    assert tuples(mine({"a/list.html": table}, rows[4:7])["main"]) == set(rows)
    featured = listing(BOOKS, ROW_OF_DIVS, "{}").replace("class=row", "class='row featured'", 1)
    assert tuples(mine({"a/list.html": featured}, BOOKS[2:5])["main"]) == set(BOOKS)


def test_a_list_of_values_in_one_line():
    works = {author: [title for title, other in BOOKS if other == author] for _, author in BOOKS}
    body = "".join(f"<li>{author} – {'; '.join(titles)}</li>" for author, titles in works.items())
    seeds = [BOOKS[0], BOOKS[1], BOOKS[8], BOOKS[13]]
    assert tuples(mine({"a/list.html": page(f"<ul>{body}</ul>")}, seeds)["main"]) == set(BOOKS)


def test_patterns_that_the_first_release_saved_read_the_same():
    """That release wrote the file, from three examples in each of the layouts."""
    pages = {
        f"{name.replace(' ', '-').replace(',', '')}/list": listing(BOOKS, *parts) for name, parts in LAYOUTS.items()
    }
    saved = Path(__file__).with_name("format_1.csv")
    found = mine(pages, None, patterns=str(saved), outputs=["occurrences"])["occurrences"]
    assert set(found.select("url", "title", "author").rows()) == {(url, *book) for url in pages for book in BOOKS}
