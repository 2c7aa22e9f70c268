"""A sheet of a workbook, as the rows of text that saving it as CSV should give."""

from datetime import date, datetime, time, timedelta
from typing import BinaryIO

from flow.errors import FlowError, missing_extra, suggest
from flow.tables.rows import TextRow

SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_NOTE_LINES = 5
"""A sheet with so few cells, all in one column, is a note about the table on another sheet."""


def read_sheet(file: BinaryIO, name: str, sheet: str | None = None) -> list[TextRow]:
    """The rows that are not blank, of the named sheet or else of the only one with a table. Raises `FlowError`."""
    try:
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum
    except ImportError:
        raise FlowError(f"{name}: {missing_extra('excel')}") from None
    try:
        book = CalamineWorkbook.from_filelike(file)
        if sheet:
            names = [found for found in book.sheet_names if found.casefold() == sheet.casefold()]
            if not names:
                raise FlowError(f'{name} has no sheet "{sheet}"{suggest(sheet, book.sheet_names)}')
        else:
            names = [found.name for found in book.sheets_metadata if found.visible == SheetVisibleEnum.Visible]
        sheets = [book.get_sheet_by_name(found, load_merged_cells=False) for found in names]
    except CalamineError as error:
        raise FlowError(f"{name} cannot be read as a workbook: {error}") from None
    used = [found for found in sheets if found.height]
    used = [found for found in used if found.width > 1 or found.height > _NOTE_LINES] or used
    if len(used) > 1:
        choices = ", ".join(f'"{found.name}"' for found in used)
        raise FlowError(f"{name} has the sheets {choices}; keep one, or in a `read` name it with `table`")
    values = used[0].to_python(skip_empty_area=False) if used else []
    rows = (TextRow(line, line + 1, list(map(_text, cells))) for line, cells in enumerate(values, 1))
    return [row for row in rows if not row.is_blank]


def _text(value: str | float | date | time | timedelta) -> str:
    match value:
        case str():
            return value.strip().replace("\r\n", "\n")
        case bool():
            return str(value).lower()
        case float() if value.is_integer() and abs(value) < 2**53:
            return str(int(value))
        case datetime():
            return value.isoformat(" ")
        case timedelta():
            return _text(value.total_seconds())
    return str(value)
