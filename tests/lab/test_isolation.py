import json
from ipaddress import ip_network

import pytest

from flowjury.errors import InputError
from flowjury.lab.scenario import read_scenario
from flowjury.lab.testbed.isolation import check_addresses, check_links
from flowjury.lab.testbed.topology import topology_for

NET = topology_for(read_scenario("short"))


def link(name, index, kind=None, peer=None, flags=()):
    found = {"ifname": name, "ifindex": index, "flags": flags, "linkinfo": {"info_kind": kind}}
    return found | ({"link_index": peer} if peer else {})


def surveys(extra=(), routes=(), routes6=()):
    router = [link("lan", 2, "bridge"), link("wan", 3, "tun"), link("port0", 7000, "veth", 8000)]
    host = [link("lo", 1), link("sit0", 2, "sit"), link("eth0", 8000, "veth", 7000), *extra]
    tables = {"router": (router, [], []), "host": (host, routes, routes6)}
    return {name: "\n".join(map(json.dumps, parts)) for name, parts in tables.items()}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"extra": [link("eth1", 9)]}, "host has the link eth1"),
        ({"extra": [link("eth1", 9, "veth", 44)]}, "host has the link eth1"),
        ({"extra": [link("eth1", 9, "veth", 7000)]}, "host has the link eth1"),
        ({"extra": [link("lan", 9, "macvlan", 2)]}, "host has the link lan"),
        ({"extra": [link("tunl0", 9, "ipip", flags=["UP"])]}, "host has the link tunl0"),
        ({"routes": [{"dst": "default"}]}, "host already has a route"),
        ({"routes6": [{"dst": "default"}]}, "host already has a route"),
    ],
)
def test_a_way_out_is_refused(change, cause):
    check_links(surveys())
    with pytest.raises(InputError, match=f"not isolated: {cause}"):
        check_links(surveys(**change))


@pytest.mark.parametrize("stranger", ["192.0.2.1", "198.18.0.0", "251.9.9.9", "2001:db8:9::1"])
def test_an_address_that_no_host_owns_is_refused(stranger):
    own = [*map(str, ip_network(NET.lan).hosts()), "248.0.0.9", "224.0.0.251", "ff02::fb"]
    check_addresses(NET, own)
    with pytest.raises(InputError, match=f"{stranger} belongs to none"):
        check_addresses(NET, [*own, stranger])
