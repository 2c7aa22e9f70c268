"""The dashboard's table of hosts."""

import heapq
from collections.abc import Iterable

import polars as pl

from crawler.scheduling.host import Host, now

_SHOWN = 2_000
_COLUMNS = pl.Schema(
    {
        "host": pl.String,
        "state": pl.String,
        "pages": pl.Int64,
        "queued": pl.Int64,
        "delay_seconds": pl.Float64,
        "backoff_seconds": pl.Float64,
        "latency_seconds": pl.Float64,
    }
)


def host_table(hosts: Iterable[Host], max_pages: int) -> pl.DataFrame:
    """The hosts with the most URLs. The back-off is what is left of a pause."""
    moment = now()
    rows = [
        (
            host.name,
            _state(host, max_pages),
            host.pages,
            host.queued,
            host.gap,
            max(0.0, host.paused_until - moment),
            host.latency,
        )
        for host in heapq.nlargest(_SHOWN, hosts, key=lambda host: host.queued + host.pages)
    ]
    return pl.DataFrame(rows, _COLUMNS, orient="row").with_columns(pl.col(pl.Float64).round(3))


def _state(host: Host, max_pages: int) -> str:
    states = {
        f"given up: {host.given_up}": host.given_up,
        "done": not host.queued,
        "at its limit": host.pages >= max_pages,
        "backing off": host.paused_until > now(),
        "fetching": host.leases,
    }
    return next((state for state, holds in states.items() if holds), "waiting")
