"""Whether a parameter such as `session_id` names a visitor's session or, say, a conference's talk.

Only content can tell. A URL with such a parameter is fetched together with its *twin*, the URL without it, until
enough of them have agreed or one has differed. A restart forgets all this, and learns it again.
"""

from collections import Counter

from crawler.web.urls import host_of, without_session

AGREEING_ON_A_PATH = 3
AGREEING_PATHS_ON_A_HOST = 10

_REMEMBERED = 100_000


class Sessions:
    def __init__(self) -> None:
        self._agreed: Counter[str] = Counter()
        """For a path, how many of its URLs; for a host, how many of its paths."""
        self._differed: set[str] = set()

    def twin(self, url: str) -> str | None:
        """The URL to compare this one with, unless it has none or the two are known to differ."""
        twin = without_session(url) if "?" in url else url
        return None if twin == url or _path(url) in self._differed else twin

    def merged(self, url: str) -> str:
        """The twin, if it is known to be the same page."""
        if not self._agreed or not (twin := self.twin(url)):
            return url
        host = host_of(url)
        holds_for_host = self._agreed[host] >= AGREEING_PATHS_ON_A_HOST and host not in self._differed
        return twin if holds_for_host or self._agreed[_path(url)] >= AGREEING_ON_A_PATH else url

    def all_merged(self, urls: list[str]) -> list[str]:
        return list(map(self.merged, urls)) if self._agreed else urls

    def note(self, url: str, agrees: bool) -> None:
        if len(self._agreed) + len(self._differed) > _REMEMBERED:
            self._agreed, self._differed = Counter(), set()
        if agrees:
            self._agreed[host_of(url)] += _path(url) not in self._agreed
            self._agreed[_path(url)] += 1
        else:
            self._differed |= {_path(url), host_of(url)}


def _path(url: str) -> str:
    return url.partition("?")[0]
