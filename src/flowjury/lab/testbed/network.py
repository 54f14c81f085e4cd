"""Links the hosts: two bridges, and a WAN link between their routers."""

import multiprocessing
from ipaddress import ip_network

from flowjury.lab.distributions import Rng
from flowjury.lab.testbed import hosts, isolation, wan_link
from flowjury.lab.testbed.hosts import Host, Topology
from flowjury.lab.testbed.machine import Machines

_PORTS, _CARDS = 7000, 8000  # the first indexes of the two ends of the hosts' links
_EPHEMERAL = ("32768 60999", "49152 65535", "1025 65000")


def build(net: Topology, seed: int) -> Machines:
    """Make the hosts, check their isolation, and only then bring the links up."""
    machines = Machines(net.hosts)
    routers = (net.gateway, net.core)
    members = {n: host for n, host in enumerate(net.hosts) if host not in routers}
    sides = {r: {n: h for n, h in members.items() if h.inside == r.inside} for r in routers}
    ends = []
    for router, side in sides.items():
        pairs = (_pair(n, machines.path(host)) for n, host in side.items())
        machines.shell(router, _ip("link add lan type bridge mcast_snooping 0", *pairs))
        with machines.on(router):
            ends.append(wan_link.open_end())
    isolation.check_links({host.name: machines.shell(host, isolation.SURVEY) for host in net.hosts})
    for router, side in sides.items():
        machines.shell(router, *_router(net, router, side))
        for host in side.values():
            machines.shell(host, *_member(host, router, Rng(f"{host.name} {seed}")))
    multiprocessing.get_context("fork").Process(
        target=wan_link.carry, args=(*ends, seed), daemon=True
    ).start()
    return machines


def _ip(*commands: str) -> str:
    return "\n".join(("ip -batch - <<END", *commands, "END"))


def _set(name: str, value: object) -> str:
    return f"echo {value} >/proc/sys/net/{name}"


def _mac(number: int) -> str:
    return f"02:00:00:00:{number >> 8:02x}:{number & 255:02x}"


def _pair(number: int, namespace: str) -> str:
    return (
        f"link add port{number} index {_PORTS + number} master lan type veth"
        f" peer name eth0 index {_CARDS + number} address {_mac(number)} netns {namespace}"
    )


def _addresses(host: Host, link: str) -> list[str]:
    length = 24 if host.inside else ip_network(hosts.BACKBONE).prefixlen
    return [
        "link set lo up",
        f"link set {link} up",
        f"address add {host.address}/{length} broadcast + dev {link}",
        f"address add {host.address6}/64 dev {link} nodad",
    ]


def _router(net: Topology, router: Host, side: dict[int, Host]) -> list[str]:
    commands = [f"link set lan address {_mac(0xFFFF)}", *_addresses(router, "lan")]
    commands += ["link set wan txqueuelen 5000 up"]
    for number, host in side.items():
        commands += [f"link set port{number} addrgenmode none", f"link set port{number} up"]
        if host == net.dark:
            silent = (host.address, *(block.removesuffix("/32") for block in host.blocks))
            commands += (f"neighbour add {a} lladdr {_mac(number)} dev lan" for a in silent)
        else:
            via = {False: host.address, True: host.address6}
            commands += (f"route add {block} via {via[':' in block]}" for block in host.blocks)
    beyond = (net.lan, *net.branch.blocks, "2001:db8:1::/64")
    if router.inside:
        beyond = (hosts.BACKBONE, "240.0.0.0/4", "2001:db8::/32")
    return [
        _set("ipv4/ip_forward", 1),
        _set("ipv6/conf/all/forwarding", 1),
        _set("ipv6/conf/lan/accept_dad", 0),
        *(_set(f"ipv4/conf/{link}/send_redirects", 0) for link in ("all", "lan")),
        _ip(*commands, *(f"route add {block} dev wan" for block in beyond)),
    ]


def _member(host: Host, router: Host, rng: Rng) -> list[str]:
    """Hosts differ as systems do: in their ports, TCP options and link speed."""
    routes = [f"route add default via {address}" for address in (router.address, router.address6)]
    routes += [f"route add local {block} dev lo" for block in host.blocks]
    speed = rng.choice((20, 50, 100))
    return [
        _set("ipv6/conf/eth0/accept_dad", 0),
        _set("ipv6/conf/eth0/router_solicitations", 1),
        _set("ipv6/ip_nonlocal_bind", 1),
        _set("ipv4/conf/all/arp_ignore", 8 if host.inside and host.answers == "none" else 0),
        _set("ipv4/conf/all/arp_announce", 2),
        _set("ipv4/ip_local_port_range", rng.choice(_EPHEMERAL[:2] if host.inside else _EPHEMERAL)),
        _set("ipv4/tcp_timestamps", int(rng.chance(0.7))),
        _set("ipv4/tcp_rmem", f"4096 {rng.choice((16384, 43690, 87380, 131072))} 4194304"),
        "ethtool -K eth0 tx off tso off gso off gro off",
        _ip(*_addresses(host, "eth0"), *routes),
        f"tc qdisc add dev eth0 root tbf rate {speed}mbit burst 32k latency 200ms",
        *_firewall(host),
    ]


def _firewall(host: Host) -> list[str]:
    drops = []
    if host.answers == "none":
        drops.append(("input", "meta nfproto ipv4"))
    if host.answers == "few":
        few = f"ip daddr & 0.0.0.{hosts.ALIVE_MASK} != 0.0.0.{hosts.ALIVE_BITS}"
        drops.append(("input", f"ip daddr {host.blocks[0]} {few}"))
    if host.stealthy:
        closed = "tcp flags & rst == rst tcp sequence 0 drop; icmp type destination-unreachable"
        drops.append(("output", closed))
    return [
        f"nft 'table inet lab {{ chain {hook} {{ type filter hook {hook} priority 0;"
        f" {match} drop; }}; }}'"
        for hook, match in drops
    ]
