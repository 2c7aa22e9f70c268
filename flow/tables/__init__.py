"""Tables as people save them, as rows of text: from CSV in any dialect, and from a spreadsheet."""

from flow.tables.header import find_dialect, find_header, looks_like_data
from flow.tables.names import header_names, plain
from flow.tables.rows import Dialect, TextRow
from flow.tables.sheets import SHEET_SUFFIXES, read_sheet

__all__ = [
    "SHEET_SUFFIXES",
    "Dialect",
    "TextRow",
    "find_dialect",
    "find_header",
    "header_names",
    "looks_like_data",
    "plain",
    "read_sheet",
]
