"""Polite crawls of many slow hosts. They have no peer: the measure is what politeness allows, and the driver's CPU."""

from benchmarks import cluster, hosts


def figures(scale: float) -> None:
    hosts.report(round(hosts.HOSTS * scale))
    print()
    cluster.report(round(cluster.HOSTS * scale), workers=(0, 2))
