"""Makes a scenario's hosts and names from its seed."""

from dataclasses import replace
from ipaddress import ip_network
from typing import Any

from flowjury.lab.distributions import WORDS, Rng
from flowjury.lab.scenario import Scenario
from flowjury.lab.testbed import hosts
from flowjury.lab.testbed.hosts import Actor, Host, Topology

DOMAINS = 250
_PREFIXES = ("static", "cdn", "api", "img", "login", "ads", "fonts", "metrics", "edge-eu-west-1")


class _Addresses:
    """Hands out each address of the two networks once."""

    def __init__(self, rng: Rng) -> None:
        first = rng.choice((f"10.{rng.randrange(100)}", f"172.{rng.randint(16, 31)}", "192.168"))
        self.prefix = f"{first}.{rng.randrange(250)}"
        self.free = rng.sample(range(2, 255), 253)
        self._far = rng.sample(range(1, 512), 200)
        self._rng = rng

    def inside(self, name: str, number: int = 0, **traits: Any) -> Host:
        number = number or self.free.pop()
        return Host(name, f"{self.prefix}.{number}", f"2001:db8:1::{number:x}", True, **traits)

    def outside(self, name: str, **traits: Any) -> Host:
        number = self._far.pop()
        address = ip_network(hosts.BACKBONE)[number * 256 + self._rng.randint(2, 254)]
        return Host(name, str(address), f"2001:db8:2::{number:x}", False, **traits)


def topology_for(scenario: Scenario) -> Topology:
    rng = Rng(f"cast {scenario.seed}")  # another text would give each seed other hosts
    new = _Addresses(rng)
    branch = f"10.{rng.randint(100, 250)}.{rng.randrange(0, 256, 4)}.0/22"
    sites = [
        new.outside(f"site{n}", blocks=(block, f"2001:db8:{n}000::/36"))
        for n, block in enumerate(hosts.SITES, 1)
    ]
    net = Topology(
        lan=f"{new.prefix}.0/24",
        gateway=new.inside("gateway", 1),
        core=new.outside("core"),
        resolver=new.inside("resolver"),
        branch=new.inside("branch", blocks=(branch,), answers="few"),
        dark=new.inside("dark", answers="none"),
        provider=new.outside("provider"),
        peers=new.outside("peers", blocks=(hosts.PEERS, "2001:db8:3000::/36")),
        dead=new.outside("dead", blocks=(hosts.DEAD,), answers="none"),
        sites=sites,
        servers=[new.inside(f"server{n}", stealthy=n % 3 == 2) for n in range(scenario.servers)],
        clients=[new.inside(f"client{n}", stealthy=n % 2 == 1) for n in range(scenario.clients)],
        names=_names(rng, sites),
    )
    net.actors = _actors(scenario, net, new, rng)
    net.dark = replace(net.dark, blocks=tuple(f"{new.prefix}.{n}/32" for n in sorted(new.free)))
    return net


def _actors(scenario: Scenario, net: Topology, new: _Addresses, rng: Rng) -> list[Actor]:
    crowds = ip_network(hosts.CROWDS).subnets(new_prefix=13)
    known: dict[str | int, Actor] = {}
    for n, attack in enumerate(scenario.attack):
        if (attack.actor or n) not in known:
            remote = new.outside(f"attacker{n}", blocks=(str(next(crowds)),), answers="few")
            inside = rng.choice(scenario.origins(attack)) == "inside"
            host = new.inside(f"infected{n}") if inside else remote
            domain = f"{rng.choice(('t.', 'ns1.', ''))}{rng.choice(WORDS)}{n}.test"
            known[attack.actor or n] = Actor(host, remote, rng.choice(net.servers), domain)
    return [known[attack.actor or n] for n, attack in enumerate(scenario.attack)]


def _names(rng: Rng, sites: list[Host]) -> dict[str, list[str]]:
    names = {}
    for _ in range(DOMAINS):
        domain = "".join(rng.sample(WORDS, rng.randint(1, 3))) + ".example"
        blocks = rng.choice(sites).blocks[: 2 if rng.chance(0.2) else 1]
        for prefix in ("www", *rng.sample((*_PREFIXES, rng.word(14) + ".cdn"), rng.rank(5))):
            names[f"{prefix}.{domain}"] = [rng.address(block) for block in blocks]
    return names
