"""Which stored pages may go unasked in a revisit, under the option `max_age`."""

from crawler import clock
from crawler.fetching.lease import Role
from crawler.scheduling.frontier import Entry


def may_rest(entry: Entry, max_age: float | None) -> bool:
    """A sitemap's date decides if there is one. Otherwise a page rests for half as long as it has stayed the same."""
    if not max_age or entry.role >= Role.SITEMAP or not entry.fetched_at:
        return False
    if (age := clock.now() - entry.fetched_at) >= max_age:
        return False
    if entry.lastmod is not None:
        return entry.lastmod < entry.fetched_at
    return age < (entry.fetched_at - (entry.changed_at or entry.fetched_at)) / 2
