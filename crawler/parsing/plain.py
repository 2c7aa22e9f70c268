"""Plain text and Markdown."""

from crawler.parsing.document import Document, Source


def parse(source: Source) -> Document:
    return Document(text=source.text())
