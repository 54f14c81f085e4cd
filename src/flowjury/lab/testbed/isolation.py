"""The checks that the lab leads nowhere, and that its traffic names only its own hosts."""

import json
from collections.abc import Iterable
from ipaddress import collapse_addresses, ip_network
from typing import Any

from flowjury.errors import InputError
from flowjury.lab.testbed.hosts import Topology

# Groups, and the addresses that a host has on its link before it is given one.
_ON_THE_LINK = ("224.0.0.0/4", "255.255.255.255", "0.0.0.0", "ff00::/8", "fe80::/64", "::")
# A loaded tunnel module gives every namespace one such link, which is down and has no far end.
_FALLBACKS = ("tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0")
_FALLBACKS6 = ("ip6tnl0", "ip6gre0")

SURVEY = (
    "ip -json -details link; ip -json -4 route show table all; ip -json -6 route show table all"
)


def check_links(surveys: dict[str, str]) -> None:
    """Refuse any route, any link that is up, and any link whose far end is not in the lab.

    `surveys` holds what `SURVEY` printed on each host. The lab numbers its links uniquely.
    """
    links: list[tuple[str, dict[str, Any]]] = []
    for name, survey in surveys.items():
        found, *routes = map(json.loads, survey.splitlines())
        if any(routes):
            raise InputError("lab", f"is not isolated: {name} already has a route")
        links += [(name, link) for link in found]
    ends = {(link["ifindex"], link.get("link_index")) for _, link in links}
    for name, link in links:
        kind = link.get("linkinfo", {}).get("info_kind")
        paired = kind == "veth" and (link.get("link_index"), link["ifindex"]) in ends
        own = (link["ifname"], kind) in (("lan", "bridge"), ("wan", "tun"))
        idle = link["ifname"] in ("lo", *_FALLBACKS, *_FALLBACKS6)
        if "UP" in link["flags"] or not (paired or own or idle):
            raise InputError("lab", f"is not isolated: {name} has the link {link['ifname']}")


def check_addresses(net: Topology, addresses: Iterable[str]) -> None:
    """Refuse an address that no host of the lab owns."""
    owned = [text for host in net.hosts for text in (host.address, host.address6, *host.blocks)]
    broadcast = str(ip_network(net.lan).broadcast_address)
    networks: list[Any] = [ip_network(text) for text in (*owned, broadcast, *_ON_THE_LINK)]
    blocks = {v: list(collapse_addresses(n for n in networks if n.version == v)) for v in (4, 6)}
    for text in addresses:
        address = ip_network(text).network_address
        if not any(address in block for block in blocks[address.version]):
            raise InputError("lab", f"is not isolated: {text} belongs to none of its hosts")
