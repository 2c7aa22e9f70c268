"""Which URLs belong to the crawl."""

import re
from collections import defaultdict
from collections.abc import Iterable

from crawler.fetching.lease import Role
from crawler.options import CrawlOptions
from crawler.web.urls import host_of, registered_domain, trap

TRAP_DEPTH = 2_000


class Scope:
    def __init__(self, options: CrawlOptions, roots: Iterable[str]) -> None:
        self._kind = options.scope
        self._max_depth = options.max_depth
        self._include = [re.compile(pattern) for pattern in options.include]
        self._exclude = [re.compile(pattern) for pattern in options.exclude]
        self._sites: set[str] = set()
        self._folders: defaultdict[str, tuple[str, ...]] = defaultdict(tuple)
        for url in roots:
            self.add(url)

    def add(self, root: str) -> bool:
        """Take in what lies around a seed, and return whether that is news."""
        host, is_new = host_of(root), not self._covers(root, whole_host=False)
        self._sites.add(self._site(host))
        if self._kind == "prefix" and not _folder(root).startswith(self._folders[host]):
            self._folders[host] += (_folder(root),)
            return True
        return is_new

    def refusal(self, url: str, role: Role) -> str | None:
        """The reason for which a URL is skipped wherever it is found, if there is one."""
        if role is Role.SEED:
            return None
        if role is not Role.ITEM and not self._covers(url, whole_host=role is Role.SITEMAP):
            return "scope"
        if role is not Role.SITEMAP and (self._include or self._exclude) and not self._is_selected(url):
            return "excluded"
        return "trap" if trap(url) else None

    def too_deep(self, depth: int) -> str | None:
        if self._max_depth is None:
            return "trap" if depth > TRAP_DEPTH else None
        return "depth" if depth > self._max_depth else None

    def _covers(self, url: str, whole_host: bool) -> bool:
        host = host_of(url)
        if self._kind == "prefix" and not whole_host:
            return f"{_path(url)}/".startswith(self._folders.get(host, ()))
        return self._site(host) in self._sites

    def _site(self, host: str) -> str:
        return "" if self._kind == "any" else registered_domain(host) if self._kind == "domain" else host

    def _is_selected(self, url: str) -> bool:
        is_included = not self._include or any(pattern.search(url) for pattern in self._include)
        return is_included and not any(pattern.search(url) for pattern in self._exclude)


def is_same_site(seed: str, target: str) -> bool:
    """Whether a seed's redirect only moves to https, or to another name of its domain such as "www."."""
    old, new = host_of(seed), host_of(target)
    is_upgrade = seed.startswith("http:") and target.startswith("https:")
    return registered_domain(old) == registered_domain(new) and (is_upgrade or _port(old) == _port(new))


def host_name(host: str) -> str:
    """A host without its port."""
    return host.removesuffix(_port(host))


def _port(host: str) -> str:
    return host[host.rfind(":") :] if ":" in host and not host.endswith("]") else ""


def _path(url: str) -> str:
    return "/" + url.split("/", 3)[3].partition("?")[0]


def _folder(url: str) -> str:
    """A last part without a dot is taken for a folder."""
    folder, _, last = _path(url).rpartition("/")
    return f"{folder}/" if "." in last or not last else f"{folder}/{last}/"
