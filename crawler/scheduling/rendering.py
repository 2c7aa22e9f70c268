"""What has been learnt about which of a site's pages need a browser. Each run learns it afresh."""

import logging
from collections import Counter, defaultdict

from crawler.fetching.lease import Lease, Report
from crawler.options import CrawlOptions

_MOST_TEMPLATES = 200
_SHELLS_BEFORE_A_WARNING = 3


class RenderingNeeds:
    def __init__(self, options: CrawlOptions, log: logging.Logger) -> None:
        self._options = options
        self._log = log
        self._templates: defaultdict[str, dict[int, bool]] = defaultdict(dict)
        self._shells: Counter[str] = Counter()
        self._warned = 0

    def prepare(self, lease: Lease) -> None:
        if self._options.render == "auto":
            lease.templates = dict(self._templates.get(lease.access.origin, {}))

    def take(self, lease: Lease, report: Report, has_seed: bool) -> None:
        origin = lease.access.origin
        for template, needs_browser in report.templates.items():
            known = self._templates[origin]
            if needs_browser and not any(known.values()):
                self._log.info("%s builds pages with JavaScript, so those are rendered", origin)
            if template in known or len(known) < _MOST_TEMPLATES:
                known[template] = known.get(template, False) or needs_browser
        if report.shells and self._shells[origin] >= 0 and self._warned < 20:
            self._shells[origin] += report.shells
            if has_seed or self._shells[origin] >= _SHELLS_BEFORE_A_WARNING:
                self._shells[origin], self._warned = -1, self._warned + 1
                advice = 'to run that, set render = "auto" or render = true'
                self._log.warning("%s gives pages that are empty until their JavaScript has run; %s", origin, advice)
