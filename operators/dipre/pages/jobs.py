"""What a worker is handed: some packed pages, and a function to call on their sources. Polars is not imported here."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from crawler.fetching.resource import compress, decompress
from crawler.parsing import Unreadable

Sources = Sequence[tuple[str, str]]
"""Each page's URL and HTML."""


class PackedPage(Protocol):
    def html(self) -> str | None: ...


Function = Callable[[Sources, Any], Any]
Item = tuple[Function, Sequence[tuple[str, PackedPage | None]], object]


class CopiedPage(NamedTuple):
    """A page of which the operator keeps its own copy."""

    data: bytes

    @classmethod
    def of(cls, markup: bytes) -> "CopiedPage":
        return cls(compress(markup))

    def html(self) -> str:
        return decompress(self.data).decode()


def do_job(job: Item) -> Any:
    function, pages, argument = job
    try:
        return function([(url, (packed and packed.html()) or "") for url, packed in pages], argument)
    except Unreadable as reason:
        return reason
