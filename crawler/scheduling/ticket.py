"""The driver's note of a lease that is out."""

from dataclasses import dataclass, field

from crawler.fetching.lease import Lease, Report
from crawler.scheduling.frontier import Entry
from crawler.scheduling.host import Host, now
from crawler.storage.store import Versions


@dataclass(eq=False)
class Ticket:
    host: Host
    lease: Lease
    entries: list[Entry]
    """Empty if it only probes the network."""
    versions: dict[int, Versions]
    sent: float = field(default_factory=now)
    is_alone: bool = False
    report: Report | None = None
    """Still None on its return if the worker was lost."""
    returned: float = 0.0

    @property
    def weight(self) -> int:
        """About how many bytes settling it will unpack."""
        fetched = sum(visit.size for visit in self.report.visits) if self.report else 0
        return fetched + sum(versions.latest.weight for versions in self.versions.values())

    @property
    def patience(self) -> float:
        """How long the worker may take before it counts as hung. robots.txt can take six requests."""
        return 6 * (self.lease.settings.timeout + self.lease.gap) + 120
