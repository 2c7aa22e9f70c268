"""Which IP addresses belong to the crawler's own machine or network, and not to the web."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Some releases of Python 3.11 and 3.12 count most of this block as global.
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")


@lru_cache(maxsize=4096)
def is_private(ip: str) -> bool:
    """Whether `ip` is anything but a public unicast address. What is not an address at all counts as private."""
    try:
        address = ip_address(ip.strip("[]"))
    except ValueError:
        return True
    if isinstance(address, IPv6Address):
        address = _carried(address) or address
    if isinstance(address, IPv6Address):
        return address not in _GLOBAL_UNICAST or not address.is_global
    return not address.is_global or address.is_multicast or address in _PROTOCOL_ASSIGNMENTS


def _carried(address: IPv6Address) -> IPv4Address | None:
    """The IPv4 address that packets to a mapped, 6to4 or NAT64 address end at."""
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour
