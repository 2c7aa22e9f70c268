"""What passes between the driver and a worker: a lease of one host's URLs, and what came of each."""

from dataclasses import dataclass, field
from enum import IntEnum, StrEnum, auto

from crawler.web.cookies_txt import Cookie


class Role(IntEnum):
    """Why a URL is in the crawl. Where there are two reasons, the higher stands. The numbers are stored."""

    LINK = 0
    ITEM = 1
    """A feed lists it."""
    SITEMAP = 2
    SEED = 3


class Form(IntEnum):
    """What a stored answer is. Only a page is emitted; the rest are kept for their links. The numbers are stored."""

    PAGE = 0
    UNINDEXED = 1
    REDIRECT = 2
    SITEMAP = 3
    INDEX = 4
    FEED = 5


class Verdict(StrEnum):
    """The ways in which a request gives no new document."""

    UNCHANGED = auto()
    GONE = auto()
    """It is no page now, whatever it was."""
    FAILED = auto()
    """Asking again would not help. A stored version stands."""
    BROKEN = auto()
    """A server error, or a damaged body."""
    BUSY = auto()
    LOGGED_OUT = auto()
    SILENT = auto()
    """No answer came."""

    @property
    def is_passing(self) -> bool:
        """It may pass, so the request is worth making again."""
        return self not in (Verdict.UNCHANGED, Verdict.GONE, Verdict.FAILED)


@dataclass(frozen=True, slots=True)
class Recipe:
    """How links are taken from a page. One stored under another recipe is parsed again."""

    follow: str | None
    obey: bool
    anchors: bool


@dataclass(frozen=True, slots=True)
class Settings:
    """The same for every lease of a run."""

    user_agent: str
    timeout: float
    max_size: int
    recipe: Recipe
    allow_private: bool
    ca_certificates: str | None
    proxy: str | None = field(repr=False)


@dataclass(frozen=True, slots=True)
class Access:
    """What one host is sent, and whether it may have a private address."""

    host: str
    trusted: bool
    headers: dict[str, str] = field(repr=False)
    cookies: tuple[Cookie, ...]
    logged_in: bool
    https_only: bool
    """Its headers are withheld from plain HTTP."""


@dataclass(slots=True)
class Request:
    url: str
    role: Role
    etag: str | None = None
    modified: str | None = None


@dataclass(slots=True)
class Lease:
    """Its requests are made one after another. They share a scheme and a host."""

    settings: Settings
    access: Access
    requests: list[Request]
    robots: bytes | None
    """The robots.txt to obey, or None if it is yet to be fetched. Then nothing else is."""
    gap: float
    """Seconds from one answer's end to the next request."""
    seconds: float
    """No further request starts after this long."""


@dataclass(slots=True)
class Document:
    """An answer in the form in which it is stored."""

    form: Form
    summary: bytes
    """A packed `Summary`."""
    body: bytes = b""
    """Compressed."""
    weight: int = 0
    """The size of the body as it was read, which tells how much memory unpacking may take."""
    digest: str = ""
    """Of the title and the text."""
    etag: str | None = None
    modified: str | None = None
    target: str | None = None
    """Where a redirect leads."""


@dataclass(frozen=True, slots=True)
class Miss:
    verdict: Verdict
    reason: str = ""
    skip: str = "status"
    """The label under which it is counted as skipped."""
    retry_after: float | None = None


@dataclass(frozen=True, slots=True)
class Rules:
    """A robots.txt, which is empty if the host has none."""

    body: bytes
    delay: float | None
    sitemaps: list[str]


@dataclass(slots=True)
class Visit:
    result: Document | Miss | Rules
    at: float
    """Seconds since the epoch."""
    status: int | None = None
    latency: float | None = None
    """Seconds until the headers came, or the request failed. None if no request was made."""
    size: int = 0


@dataclass(slots=True)
class Report:
    visits: list[Visit]
    """For the first so many of the lease's requests, or else one for its robots.txt."""
    cookies: list[Cookie]
    """Those that the host set."""
