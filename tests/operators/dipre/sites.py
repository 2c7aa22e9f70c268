"""Small sites that list known tuples, and a quick way to mine them."""

import html

import polars as pl

import flow


def pairs(text):
    return [tuple(line.split(" | ")) for line in text.strip().splitlines()]


BOOKS = pairs("""
Emma | Jane Austen
Dracula | Bram Stoker
Middlemarch | George Eliot
Moby-Dick | Herman Melville
Persuasion | Jane Austen
The Time Machine | H. G. Wells
Alice's Adventures in Wonderland | Lewis Carroll
Les Misérables | Victor Hugo
War and Peace | Leo Tolstoy
Anna Karenina | Leo Tolstoy
Twenty Thousand Leagues Under the Seas | Jules Verne
Kim | Rudyard Kipling
Bleak House | Charles Dickens
Hard Times | Charles Dickens
Great Expectations | Charles Dickens
Walden | Henry David Thoreau
Jane Eyre | Charlotte Brontë
Treasure Island | Robert Louis Stevenson
""")
FILMS = pairs("""
Metropolis | Fritz Lang
Nosferatu | F. W. Murnau
The General | Buster Keaton
The Kid | Charlie Chaplin
Battleship Potemkin | Sergei Eisenstein
""")


def examples(tuples, fields=("title", "author")):
    return [dict(zip(fields, values, strict=True)) for values in tuples]


def listing(tuples, record="<li><i>{0}</i> by {1}</li>", frame="<ul>{}</ul>"):
    """`record` is a format, or several that take turns. In one, `{n}` is the record's number."""
    formats = [record] if isinstance(record, str) else record
    records = (formats[n % len(formats)].format(*map(html.escape, values), n=n + 1) for n, values in enumerate(tuples))
    return page(frame.format("\n".join(records)))


def page(body):
    menu = '<nav><ul><li><a href="/">Home</a></li><li><a href="/about">About us</a></li></ul></nav>'
    return f"<html><head><title>A site</title></head><body>{menu}<main>{body}</main><footer>Made by hand</footer>"


def frame(pages):
    return pl.DataFrame({"url": list(pages), "html": list(pages.values())})


def mine(pages, seeds=BOOKS[:3], names=("title", "author"), outputs=("main",), **options):
    options |= {"seeds": examples(seeds, names)} if seeds else {}
    return flow.run_operator("dipre", options, frame(pages), outputs=outputs)


def tuples(table):
    return set(table.select(table.columns[: table.columns.index("confidence")]).rows())
