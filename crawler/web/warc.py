"""WARC files (ISO 28500): the captures in one, and the records for a page."""

import io
import re
from base64 import b32encode
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from hashlib import sha1
from http.client import responses
from urllib.parse import quote
from uuid import uuid4

from warcio.bufferedreaders import ChunkedDataReader
from warcio.statusandheaders import StatusAndHeadersParser

MAX_RECORD = 100_000_000
"""In bytes, both as it is stored and once its body is decoded."""

_MAX_HEAD = 1_000_000
_FRAMING = ("content-encoding", "transfer-encoding", "content-length")
_HEAD_END = re.compile(rb"\n\r?\n")
_PARSER = StatusAndHeadersParser([], verify=False)

Headers = tuple[tuple[str, str], ...]


class Damaged(ValueError):
    """A record cannot be read, or its body cannot be decoded."""


@dataclass(frozen=True)
class Capture:
    """A reply, a stored resource, or the text that a WET file has for a page."""

    url: str
    status: int
    fetched_at: datetime | None
    headers: Headers
    body: bytes
    is_too_long: bool = False
    """Its record is over `MAX_RECORD`, so `body` is only its start."""

    def header(self, name: str) -> str | None:
        return _find(self.headers, name)


def read_captures(stream: io.BufferedReader) -> Iterator[Capture | None]:
    """One item a record, None if it is no capture. After each, the stream, which is uncompressed, is between records.

    warcio's own iterator gives a record that was cut off as if it were whole, so the records are framed here.
    """
    while head := _read_head(stream):
        length = _find(head, "content-length") or ""
        if not length.isdecimal():
            raise Damaged("a record has no Content-Length")
        is_too_long = int(length) > MAX_RECORD
        block = stream.read(min(int(length), _MAX_HEAD if is_too_long else MAX_RECORD))
        left = int(length) - len(block)
        while left and (skipped := stream.read(min(left, _MAX_HEAD))):
            left -= len(skipped)
        if left:
            raise Damaged(f"it ends {left:,} bytes before the end of its last record")
        capture = _capture(head, block)
        yield capture and replace(capture, is_too_long=is_too_long)


def skip_to_record(stream: io.BufferedReader) -> bool:
    """After `Damaged`: move on to the next line that starts a record, and return whether there is one."""
    while (ahead := stream.peek(5)[:5]) and not b"WARC/".startswith(ahead):
        stream.readline(_MAX_HEAD)
    return bool(ahead)


def decoded(capture: Capture) -> Capture:
    """Without its transfer and content encodings, and with headers that say so. Raises `Damaged`."""
    body = capture.body
    if "chunked" in (capture.header("transfer-encoding") or "").lower():
        body = ChunkedDataReader(io.BytesIO(body)).read()
    if content_encoding := capture.header("content-encoding"):
        body = _decompress(body, content_encoding)
    if capture.is_too_long or len(body) > MAX_RECORD:
        raise Damaged(f"it is longer than {MAX_RECORD:,} bytes")
    return replace(capture, body=body, headers=_describing(capture.headers, body))


def info_record(fields: Mapping[str, str]) -> bytes:
    """The record that opens a file."""
    return _record("warcinfo", None, {"Content-Type": "application/warc-fields"}, _lines(tuple(fields.items())))


def response_record(capture: Capture, extra: Mapping[str, str]) -> bytes:
    """The record for a capture whose body is decoded. One that is not from HTTP is stored as a resource."""
    url = quote(capture.url, safe="%/:?#[]@!$&'()*+,;=|^{}`")
    fields = {"WARC-Target-URI": url, "WARC-Payload-Digest": _digest(capture.body), **extra}
    if not url.startswith(("http://", "https://")):
        fields["Content-Type"] = capture.header("content-type") or "application/octet-stream"
        return _record("resource", capture.fetched_at, fields, capture.body)
    status = f"HTTP/1.1 {capture.status} {responses.get(capture.status, 'Unknown')}\r\n".encode()
    block = status + _lines(_describing(capture.headers, capture.body)) + b"\r\n" + capture.body
    fields["Content-Type"] = "application/http; msgtype=response"
    return _record("response", capture.fetched_at, fields, block)


def _read_head(stream: io.BufferedReader) -> Headers:
    while (line := stream.readline(_MAX_HEAD)).isspace():
        pass
    if not line:
        return ()
    if not b"WARC/".startswith(line[:5]):
        raise Damaged(f"a record should start with WARC/, not {line[:40]!r}")
    head = bytearray(line)
    while (line := stream.readline(_MAX_HEAD)) not in (b"\r\n", b"\n"):
        head += line
        if not line or len(head) > _MAX_HEAD:
            raise Damaged("the header of its last record has no end")
    return tuple(_PARSER.parse(io.BytesIO(head)).headers) or (("", ""),)


def _capture(head: Headers, block: bytes) -> Capture | None:
    kind, url = _find(head, "warc-type"), (_find(head, "warc-target-uri") or "").strip("<>").replace(" ", "%20")
    when = parse_date(_find(head, "warc-date"))
    if kind == "response" and not url:
        raise Damaged("a reply has no WARC-Target-URI")
    if not url.lower().startswith(("http:", "https:", "file:", "ftp:")):
        return None  # DNS answers, and the crawler's own logs
    if kind in ("resource", "conversion"):
        return Capture(url, 200, when, (("Content-Type", _find(head, "content-type") or ""),), block)
    if kind != "response":
        return None
    status, end = re.match(rb"HTTP/\S+ +(\d{3})", block), _HEAD_END.search(block, 0, _MAX_HEAD)
    if not (status and end):
        return Capture(url, int(status[1]) if status else 200, when, (), b"" if status else block)
    headers = _PARSER.parse(io.BytesIO(block[: end.end()])).headers
    return Capture(url, int(status[1]), when, tuple(headers), block[end.end() :])


def _decompress(body: bytes, content_encoding: str) -> bytes:
    from crawler.web import bodies  # it imports aiohttp, and most archives hold decoded bodies

    try:
        return bodies.decode_body(body, content_encoding, MAX_RECORD)
    except bodies.Damaged as error:
        # Some archivers store the decoded text under the header that came with it.
        if re.search(rb"[\x00-\x08]", body[:256]):
            raise Damaged(str(error)) from None
        return body


def _describing(headers: Headers, body: bytes) -> Headers:
    kept = [(name, value) for name, value in headers if name.lower() not in _FRAMING]
    return (*kept, ("Content-Length", str(len(body))))


def _record(kind: str, when: datetime | None, fields: Mapping[str, str], block: bytes) -> bytes:
    head = {
        "WARC-Type": kind,
        "WARC-Record-ID": f"<urn:uuid:{uuid4()}>",
        "WARC-Date": f"{when or datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        **fields,
        "WARC-Block-Digest": _digest(block),
        "Content-Length": str(len(block)),
    }
    return b"".join([b"WARC/1.0\r\n", _lines(tuple(head.items())), b"\r\n", block, b"\r\n\r\n"])


def _lines(headers: Headers) -> bytes:
    """A line break in a value would start a header of its own."""
    return "".join(re.sub(r"[\r\n]+", " ", f"{name}: {value}") + "\r\n" for name, value in headers).encode()


def _find(headers: Headers, name: str) -> str | None:
    return next((value for key, value in headers if key.lower() == name), None)


def parse_date(text: str | None) -> datetime | None:
    """In UTC, or None if it is not ISO 8601."""
    try:
        when = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return when.astimezone(UTC) if when.tzinfo else when.replace(tzinfo=UTC)


def _digest(data: bytes) -> str:
    return f"sha1:{b32encode(sha1(data, usedforsecurity=False).digest()).decode()}"
