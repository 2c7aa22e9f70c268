"""The option `path`, which names a file or a URL."""

import re
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Annotated
from urllib.parse import SplitResult, urlsplit

from pydantic import GetPydanticSchema, ValidatorFunctionWrapHandler, WrapValidator

import flow

# One slash is enough, since a URL that has passed through `Path` has lost the other.
_URL = re.compile(r"\s*([A-Za-z][A-Za-z0-9+.-]+):/{1,2}(.*?)\s*", re.DOTALL)


@dataclass(frozen=True)
class Url:
    text: str = field(repr=False)
    """As it was written, password and all. `str` gives the form for messages and state."""

    @property
    def scheme(self) -> str:
        return self.text.partition(":")[0]

    @property
    def parts(self) -> SplitResult:
        return urlsplit(self.text)

    def __str__(self) -> str:
        """Without the user, the password and the query. A webhook's path is left out too, as it is often its secret."""
        rest = self.text.partition("://")[2]
        if self.scheme == "s3" and "@" not in rest.partition("/")[0]:
            return self.text
        if self.scheme in ("http", "https"):
            return f"{self.scheme}://{re.split('[/?#]', rest)[0].rpartition('@')[2]}"
        # A password may hold what looks like a query. Its colon, which no port follows, tells the two apart.
        rest = re.sub(r"\A[^:@/?\[]*:(?!\d+[,/?])[^@]*@", "", rest)
        shown = re.split(r"\?\w+=", rest)[0].rpartition("@")[2]
        return flow.hide_secrets(f"{self.scheme}://{shown}")


def url_in(value: object) -> Url | None:
    """The URL that a `path` is, unless it is a file's."""
    if isinstance(value, PurePath):  # a command may have put its working folder in front
        value = re.sub(r"\A.*?/(?=[A-Za-z][A-Za-z0-9+.-]+:/)", "", str(value)) if value.is_absolute() else value
    found = _URL.fullmatch(str(value)) if isinstance(value, str | PurePath) else None
    return Url(f"{found[1].lower()}://{found[2]}") if found else None


def _url_or_path(value: object, as_path: ValidatorFunctionWrapHandler) -> object:
    return url_in(value) or as_path(value)


Location = Annotated[
    Path | Url, GetPydanticSchema(lambda _, schema_of: schema_of(flow.SpecPath)), WrapValidator(_url_or_path)
]
"""A URL, or a path relative to the spec's folder."""
