"""A program that reads PDF files from its standard input, each under its limits, and answers with lines of JSON."""

import ctypes
import json
import resource
import signal
import struct
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import pypdfium2
from pypdfium2 import raw

_HEADER = struct.Struct("QQd")


def main() -> None:
    while header := sys.stdin.buffer.read(_HEADER.size):
        size, memory, seconds = _HEADER.unpack(header)
        body = sys.stdin.buffer.read(size)
        with suppress(ValueError):  # macOS does not limit memory, and the system's own limit may be lower
            resource.setrlimit(resource.RLIMIT_AS, (memory + size, resource.getrlimit(resource.RLIMIT_AS)[1]))
        signal.setitimer(signal.ITIMER_PROF, seconds)  # its signal ends the process, even inside PDFium
        print(json.dumps(_answer(body)), flush=True)


def _answer(body: bytes) -> dict[str, Any]:
    try:
        with closing(pypdfium2.PdfDocument(body)) as pdf:
            # PDFium would make do with the pages that it can find.
            if not raw.FPDF_DocumentHasValidCrossReferenceTable(pdf) and b"%%EOF" not in body[-1024:]:
                return {"error": "it is a PDF that is cut off"}
            texts: list[str] = []
            links: list[str] = []
            for page in pdf:
                with closing(page):
                    texts.append(page.get_textpage().get_text_range())
                    links += _links(pdf, page)
            return {"title": _title(pdf), "text": "\n".join(texts), "links": links}
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        return {"error": "it is a PDF that is locked with a password" if is_locked else "it is a broken PDF"}


def _title(pdf: pypdfium2.PdfDocument) -> str:
    try:
        return str(pdf.get_metadata_value("Title"))
    except UnicodeError:
        return ""


def _links(pdf: pypdfium2.PdfDocument, page: pypdfium2.PdfPage) -> Iterator[str]:
    position, link = ctypes.c_int(), raw.FPDF_LINK()
    while raw.FPDFLink_Enumerate(page, position, link):
        if size := raw.FPDFAction_GetURIPath(pdf, action := raw.FPDFLink_GetAction(link), None, 0):
            raw.FPDFAction_GetURIPath(pdf, action, uri := ctypes.create_string_buffer(size), size)
            yield uri.value.decode(errors="replace")


if __name__ == "__main__":
    main()
