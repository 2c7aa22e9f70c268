"""HTTP/1.1 on an open connection.

aiohttp opens the connections, but does not read from them. Its parser refuses answers that browsers and curl read,
and its client takes three times as long for a request.
"""

import asyncio
import re
from collections.abc import Callable
from tempfile import SpooledTemporaryFile
from typing import IO

from crawler.fetching.fetcher import Answer, Failure, Fault

MAX_HEADER_BYTES = 256 * 1024
"""For all the headers of an answer together."""

_HELD_IN_MEMORY = 256 * 1024
_STATUS_LINE = re.compile(rb"\s*HTTP/(\d(?:\.\d)?)[ \t]+([1-9]\d\d)(?!\d)[^\n]*", re.IGNORECASE)
_BLANK_LINE = re.compile(rb"\n\r?\n")
_FOLD = re.compile(r"\r?\n[ \t]+")
_CHUNK_SIZE = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,16})(?:[ \t;][^\n]*|\r?)\n")
_TRAILERS = re.compile(rb"(?:[^\r\n]+\r?\n)*\r?\n")
_LONGEST_CHUNK_LINE = 4096


class NoAnswer(Exception):
    """The connection closed, or gave what is not HTTP, where an answer should have begun."""

    def __init__(self, is_garbled: bool) -> None:
        self.is_garbled = is_garbled


class Connection(asyncio.Protocol):
    """Takes over a transport. For each request call `ask`, and then `read_body` or `skip_body`."""

    def __init__(self, transport: asyncio.Transport, on_close: Callable[[], None]) -> None:
        self.is_idle = False
        """An answer has been read to its end, and another request may be sent."""
        self._transport = transport
        self._on_close = on_close
        self._buffer = bytearray()
        self._arrival: asyncio.Future[None] | None = None
        self._has_ended = transport.is_closing()
        self._was_reset = self._is_paused = self._stays_open = self._is_chunked = False
        self._length: int | None = None
        transport.set_protocol(self)

    def data_received(self, data: bytes) -> None:
        if self.is_idle:
            return self.close()
        self._buffer += data
        if len(self._buffer) > 2 * _HELD_IN_MEMORY:
            self._transport.pause_reading()
            self._is_paused = True
        return self._wake()

    def eof_received(self) -> None:
        self.is_idle, self._has_ended = False, True
        self._wake()

    def connection_lost(self, error: Exception | None) -> None:
        self._was_reset = error is not None and not self._has_ended
        self._on_close()
        self.eof_received()

    def close(self) -> None:
        self.is_idle = False
        self._transport.abort()

    async def ask(self, request: bytes) -> Answer:
        """Send a request, and read up to the end of its answer's headers. Raises `NoAnswer` and `Failure`."""
        self.is_idle = False
        self._transport.write(request)
        room = MAX_HEADER_BYTES
        while True:
            status_line, end = await self._next_head(room)
            version, status = status_line[1], int(status_line[2])
            headers = _parse_headers(self._buffer[status_line.end() + 1 : end].decode(errors="surrogateescape"))
            del self._buffer[:end]
            if status >= 200:
                break
            room -= end  # it was an interim answer, such as 103 Early Hints
        answer = Answer(status, headers)
        options = (answer.header("connection") or "").lower()
        self._stays_open = "close" not in options and (version == b"1.1" or "keep-alive" in options)
        is_empty = status in (204, 304) or request.startswith(b"HEAD ")
        self._is_chunked = not is_empty and "chunked" in (answer.header("transfer-encoding") or "").lower()
        self._length = 0 if is_empty else None if self._is_chunked else _length(answer)
        return answer

    @property
    def promised_size(self) -> int:
        return self._length or 0

    async def read_body(self, limit: int) -> bytes:
        """The body without its chunks. Reading stops a little past `limit` bytes. Raises `Failure`."""
        if (length := self._length) is not None and length <= _HELD_IN_MEMORY:
            while len(self._buffer) < length:
                await self._more_body()
            body = bytes(self._buffer) if len(self._buffer) == length else bytes(self._buffer[:length])
            self._finish(length)
            return body
        # Hundreds of endless bodies can be under way at once, so they wait on disk.
        with SpooledTemporaryFile(_HELD_IN_MEMORY) as held:
            if self._is_chunked:
                await self._copy_chunks(held, limit)
            elif length is None:
                await self._copy_until_closed(held, limit)
            elif await self._copy(held, length, limit):
                self._finish(0)
            held.seek(0)
            return held.read()

    def skip_body(self) -> None:
        """The connection stays of use if the whole body is known to be here already."""
        if self._length is not None and self._length <= len(self._buffer):
            self._finish(self._length)

    def _finish(self, rest: int) -> None:
        """Bytes after an answer do it no harm, but the next answer could not be told from them."""
        self.is_idle = self._stays_open and len(self._buffer) == rest and not self._has_ended
        self._buffer.clear()
        self._resume()

    async def _next_head(self, room: int) -> tuple[re.Match[bytes], int]:
        """The status line, and where the headers end."""
        searched = 0
        while True:
            start = self._buffer[:64].lstrip()
            if start and not b"HTTP/".startswith(start[:5].upper()):
                raise NoAnswer(is_garbled=True)
            line = _STATUS_LINE.match(bytes(self._buffer[:1024]))
            if line and (blank := _BLANK_LINE.search(self._buffer, max(line.end(), searched), room)):
                return line, blank.end()
            if len(self._buffer) >= room:
                raise Failure(Fault.FINAL, f"its headers are over {MAX_HEADER_BYTES >> 10} KiB", "size")
            if not line and b"\n" in start:
                raise NoAnswer(is_garbled=True)
            searched = max(0, len(self._buffer) - 2)
            if not await self._more():
                raise _cut_off("headers were") if start else NoAnswer(is_garbled=False)

    async def _chunk_size(self) -> int:
        while not (line := _CHUNK_SIZE.match(self._buffer)):
            if len(self._buffer) > _LONGEST_CHUNK_LINE or b"\n" in self._buffer[2:]:
                raise Failure(Fault.BROKEN, "its body is not in valid chunks", "damaged")
            await self._more_body()
        size = int(line[1], 16)
        del self._buffer[: line.end()]
        return size

    async def _copy_chunks(self, held: IO[bytes], limit: int) -> None:
        while size := await self._chunk_size():
            if not await self._copy(held, size, limit):
                return
        if trailers := _TRAILERS.match(self._buffer):
            self._finish(trailers.end())

    async def _copy_until_closed(self, held: IO[bytes], limit: int) -> None:
        while self._buffer or await self._more():
            if not await self._copy(held, len(self._buffer), limit):
                return
        if self._was_reset:
            raise _cut_off()

    async def _copy(self, held: IO[bytes], size: int, limit: int) -> bool:
        """Move the next `size` bytes. False if that stopped at the limit."""
        while size and held.tell() <= limit:
            if not self._buffer:
                await self._more_body()
            written = held.write(self._buffer[:size])
            del self._buffer[:written]
            size -= written
        return held.tell() <= limit

    async def _more_body(self) -> None:
        if not await self._more():
            raise _cut_off()

    async def _more(self) -> bool:
        """Wait until the buffer grows. False if the connection has ended instead."""
        size = len(self._buffer)
        if not self._has_ended:
            self._resume()
            self._arrival = asyncio.get_running_loop().create_future()
            await self._arrival
        return len(self._buffer) > size

    def _resume(self) -> None:
        if self._is_paused:
            self._is_paused = False
            self._transport.resume_reading()

    def _wake(self) -> None:
        if self._arrival and not self._arrival.done():
            self._arrival.set_result(None)


def _parse_headers(text: str) -> list[tuple[str, str]]:
    """A line without a colon is skipped, as in browsers."""
    if "\n " in text or "\n\t" in text:
        text = _FOLD.sub(" ", text)
    pairs = [line.partition(":") for line in text.split("\n")]
    return [(name.strip(" \t"), value.strip(" \t\r")) for name, colon, value in pairs if colon and name]


def _length(answer: Answer) -> int | None:
    """Content-Length may be repeated. One that is no number is ignored, and the body ends with the connection."""
    numbers = map(str.strip, ",".join(answer.all_headers("content-length")).split(","))
    lengths = {int(number) for number in numbers if number.isascii() and number.isdigit() and len(number) < 20}
    if len(lengths) > 1:
        raise Failure(Fault.BROKEN, "its Content-Length headers disagree", "damaged")
    return lengths.pop() if lengths else None


def _cut_off(part: str = "body was") -> Failure:
    return Failure(Fault.BROKEN, f"its {part} cut off", "damaged")
