"""Port scans and sweeps, with nmap."""

from ipaddress import ip_network

from flowjury.lab.actor import Raid
from flowjury.lab.testbed.filesystem import write

_SWEPT_PORTS = (22, 23, 80, 443, 445, 1433, 2323, 3389, 5555, 5900, 8080)


def _nmap(raid: Raid, options: str, rate: float, targets: list[str]) -> None:
    listed = write(f"tmp/{raid.draw.word(12)}", *targets)
    pace = f"--min-rate {rate:.3f} --max-rate {rate:.3f} --max-retries {raid.draw.randint(0, 1)}"
    raid.run(f"nmap -n {options} {pace} --max-rtt-timeout 500ms -iL {listed}")


def scan(raid: Raid, method: str, protocol: str = "tcp", hosts: int = 1) -> None:
    draw, cast = raid.draw, raid.cast
    rate = raid.rate(slow=(0.7, 5), fast=(30, 600))
    others = [host for host in cast.servers + cast.clients if host != raid.actor.victim]
    victims = [raid.actor.victim, *draw.sample(others, min(hosts - 1, len(others)))]
    version6 = draw.chance(0.1) and method in ("-sS", "-sT")
    targets = [victim.address6 if version6 else victim.address for victim in victims]
    count = max(min(draw.size(30, 1500) // hosts, int(rate * raid.left / hosts)), 5)
    first = draw.choice((1, 1, draw.randint(1, 60000)))
    ports = draw.choice((*[f"--top-ports {count}"] * 2, f"-r -p {first}-{first + count - 1}"))
    options = f"{method} {ports}" + " -6" * version6
    source = raid.host.address6 if version6 else raid.host.address
    with raid.marked(
        "port_scan", (source, " ".join(targets)), protocol, f"{options}, {rate:.1f}/s"
    ):
        _nmap(raid, f"-Pn {options}", rate, targets)


def syn_scan(raid: Raid) -> None:
    """Half-open connections to many ports of a server."""
    scan(raid, "-sS")


def connect_scan(raid: Raid) -> None:
    """Full connections to many ports."""
    scan(raid, "-sT")


def flag_scan(raid: Raid) -> None:
    """FIN, Xmas, null or ACK probes."""
    scan(raid, raid.draw.choice(("-sF", "-sX", "-sN", "-sA")))


def udp_scan(raid: Raid) -> None:
    """Datagrams to many ports."""
    scan(raid, "-sU", "udp")


def version_scan(raid: Raid) -> None:
    """A SYN scan that then talks to the open ports."""
    scan(raid, "-sS -sV --version-intensity 1")


def block_scan(raid: Raid) -> None:
    """Ports of several hosts at once."""
    scan(raid, "-sS", hosts=raid.draw.randint(3, 10))


def _neighbours(raid: Raid) -> list[str]:
    """The LAN, less the two hosts that an infected client has honest business with."""
    spared = (raid.cast.gateway.address, raid.cast.resolver.address, raid.host.address)
    return [str(a) for a in ip_network(raid.cast.lan).hosts() if str(a) not in spared]


def _range(raid: Raid) -> tuple[str, list[str]]:
    """A block to sweep, and addresses in it: the branch, the LAN from outside, or the Internet."""
    draw, branch = raid.draw, raid.cast.branch.blocks[0]
    if not raid.host.inside and draw.chance(0.5):
        return raid.cast.lan, _neighbours(raid)
    if raid.host.inside and draw.chance(0.5):
        block = raid.actor.remote.blocks[0]
        return block, [draw.address(block) for _ in range(draw.size(200, 1000))]
    return branch, [str(a) for a in ip_network(branch).hosts()][: draw.choice((254, 254, 1022))]


def _sweep(raid: Raid, options: str, protocol: str, targets: tuple[str, list[str]]) -> None:
    rate = raid.rate(slow=(0.7, 5), fast=(20, 300))
    route, note = (raid.host.address, targets[0]), f"{options}, {rate:.1f}/s"
    with raid.marked("host_sweep", route, protocol, note):
        _nmap(raid, options, rate, targets[1])


def arp_sweep(raid: Raid) -> None:
    """ARP requests for the whole LAN."""
    targets = _neighbours(raid)
    _sweep(raid, "-sn -PR", "arp", (" ".join(targets), targets))


def ping_sweep(raid: Raid) -> None:
    """Echo or timestamp requests to a block."""
    _sweep(raid, f"-sn {raid.draw.choice(('-PE', '-PE', '-PE -PP'))}", "icmp", _range(raid))


def tcp_sweep(raid: Raid) -> None:
    """One or two ports across a block, as a worm tries them."""
    ports = ",".join(map(str, raid.draw.sample(_SWEPT_PORTS, 1 + raid.draw.chance(0.3))))
    method = raid.draw.choice((f"-sn -PS{ports}", f"-Pn -sT -p {ports}"))
    _sweep(raid, method, "tcp", _range(raid))


def udp_sweep(raid: Raid) -> None:
    """One UDP service across a block."""
    _sweep(raid, f"-sn -PU{raid.draw.choice((53, 123, 137, 161, 1900, 5060))}", "udp", _range(raid))
