"""Port scans and sweeps, with nmap."""

from ipaddress import ip_network

from flowjury.lab.task import AttackTask
from flowjury.lab.testbed.filesystem import write

_SWEPT_PORTS = (22, 23, 80, 443, 445, 1433, 2323, 3389, 5555, 5900, 8080)


def _nmap(task: AttackTask, options: str, rate: float, targets: list[str]) -> None:
    listed = write(f"tmp/{task.rng.word(12)}", *targets)
    pace = f"--min-rate {rate:.3f} --max-rate {rate:.3f} --max-retries {task.rng.randint(0, 1)}"
    task.run(f"nmap -n {options} {pace} --max-rtt-timeout 500ms -iL {listed}")


def scan(task: AttackTask, method: str, protocol: str = "tcp", hosts: int = 1) -> None:
    rng, net = task.rng, task.net
    rate = task.rate(slow=(0.7, 5), fast=(30, 600))
    others = [host for host in net.servers + net.clients if host != task.actor.victim]
    victims = [task.actor.victim, *rng.sample(others, min(hosts - 1, len(others)))]
    version6 = rng.chance(0.1) and method in ("-sS", "-sT")
    targets = [victim.address6 if version6 else victim.address for victim in victims]
    count = max(min(rng.size(30, 1500) // hosts, int(rate * task.left / hosts)), 5)
    first = rng.choice((1, 1, rng.randint(1, 60000)))
    ports = rng.choice((*[f"--top-ports {count}"] * 2, f"-r -p {first}-{first + count - 1}"))
    options = f"{method} {ports} -6" if version6 else f"{method} {ports}"
    source = task.host.address6 if version6 else task.host.address
    route, note = (source, " ".join(targets)), f"{options}, {rate:.1f}/s"
    with task.marked("port_scan", route, protocol, note):
        _nmap(task, f"-Pn {options}", rate, targets)


def syn_scan(task: AttackTask) -> None:
    """Half-open connections to many ports of a server."""
    scan(task, "-sS")


def connect_scan(task: AttackTask) -> None:
    """Full connections to many ports."""
    scan(task, "-sT")


def flag_scan(task: AttackTask) -> None:
    """FIN, Xmas, null or ACK probes."""
    scan(task, task.rng.choice(("-sF", "-sX", "-sN", "-sA")))


def udp_scan(task: AttackTask) -> None:
    """Datagrams to many ports."""
    scan(task, "-sU", "udp")


def version_scan(task: AttackTask) -> None:
    """A SYN scan that then talks to the open ports."""
    scan(task, "-sS -sV --version-intensity 1")


def block_scan(task: AttackTask) -> None:
    """Ports of several hosts at once."""
    scan(task, "-sS", hosts=task.rng.randint(3, 10))


def _neighbours(task: AttackTask) -> list[str]:
    """The LAN, less the two hosts that an infected client has honest business with."""
    spared = (task.net.gateway.address, task.net.resolver.address, task.host.address)
    return [str(a) for a in ip_network(task.net.lan).hosts() if str(a) not in spared]


def _range(task: AttackTask) -> tuple[str, list[str]]:
    """A block to sweep, and addresses in it: the branch, the LAN from outside, or the Internet."""
    rng, branch = task.rng, task.net.branch.blocks[0]
    if not task.host.inside and rng.chance(0.5):
        return task.net.lan, _neighbours(task)
    if task.host.inside and rng.chance(0.5):
        block = task.actor.remote.blocks[0]
        return block, [rng.address(block) for _ in range(rng.size(200, 1000))]
    return branch, [str(a) for a in ip_network(branch).hosts()][: rng.choice((254, 254, 1022))]


def _sweep(task: AttackTask, options: str, protocol: str, targets: tuple[str, list[str]]) -> None:
    rate = task.rate(slow=(0.7, 5), fast=(20, 300))
    route, note = (task.host.address, targets[0]), f"{options}, {rate:.1f}/s"
    with task.marked("host_sweep", route, protocol, note):
        _nmap(task, options, rate, targets[1])


def arp_sweep(task: AttackTask) -> None:
    """ARP requests for the whole LAN."""
    targets = _neighbours(task)
    _sweep(task, "-sn -PR", "arp", (" ".join(targets), targets))


def ping_sweep(task: AttackTask) -> None:
    """Echo or timestamp requests to a block."""
    _sweep(task, f"-sn {task.rng.choice(('-PE', '-PE', '-PE -PP'))}", "icmp", _range(task))


def tcp_sweep(task: AttackTask) -> None:
    """One or two ports across a block, as a worm tries them."""
    ports = ",".join(map(str, task.rng.sample(_SWEPT_PORTS, 2 if task.rng.chance(0.3) else 1)))
    method = task.rng.choice((f"-sn -PS{ports}", f"-Pn -sT -p {ports}"))
    _sweep(task, method, "tcp", _range(task))


def udp_sweep(task: AttackTask) -> None:
    """One UDP service across a block."""
    _sweep(task, f"-sn -PU{task.rng.choice((53, 123, 137, 161, 1900, 5060))}", "udp", _range(task))
