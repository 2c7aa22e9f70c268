"""Log lines on standard error."""

import logging
import re
import time

from rich.console import Console
from rich.text import Text

_STYLES = {logging.WARNING: "yellow", logging.ERROR: "red"}


def printable(text: str) -> str:
    """Crawled text must not move the cursor, retitle the terminal or forge a log line."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


class _ConsoleHandler(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        operator = record.name.removeprefix("flow.operators.")
        message = printable(f"{operator}: " * (operator != record.name) + record.getMessage())
        if self._console.is_terminal:
            line = Text(message, style=_STYLES.get(record.levelno, ""))
        else:
            stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
            line = Text(f"{stamp} {record.levelname.lower()} {message}")
        self._console.print(line, soft_wrap=True)


def set_up_logging(console: Console) -> None:
    logging.getLogger().addHandler(_ConsoleHandler(console))
    logging.getLogger("flow").setLevel(logging.INFO)
