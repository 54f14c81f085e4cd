"""Draws a scenario's hosts and names from its seed."""

from dataclasses import replace
from ipaddress import ip_network
from typing import Any

from flowjury.lab.distributions import WORDS, Draw
from flowjury.lab.scenario import Scenario
from flowjury.lab.testbed import hosts
from flowjury.lab.testbed.hosts import Actor, Cast, Host

DOMAINS = 250
_PREFIXES = ("static", "cdn", "api", "img", "login", "ads", "fonts", "metrics", "edge-eu-west-1")


class _Addresses:
    """Hands out each address of the two networks once."""

    def __init__(self, draw: Draw) -> None:
        first = draw.choice((f"10.{draw.randrange(100)}", f"172.{draw.randint(16, 31)}", "192.168"))
        self.prefix = f"{first}.{draw.randrange(250)}"
        self.free = draw.sample(range(2, 255), 253)
        self._far = draw.sample(range(1, 512), 200)
        self._draw = draw

    def inside(self, name: str, number: int = 0, **traits: Any) -> Host:
        number = number or self.free.pop()
        return Host(name, f"{self.prefix}.{number}", f"2001:db8:1::{number:x}", True, **traits)

    def outside(self, name: str, **traits: Any) -> Host:
        number = self._far.pop()
        address = ip_network(hosts.BACKBONE)[number * 256 + self._draw.randint(2, 254)]
        return Host(name, str(address), f"2001:db8:2::{number:x}", False, **traits)


def cast_for(scenario: Scenario) -> Cast:
    draw = Draw(f"cast {scenario.seed}")
    new = _Addresses(draw)
    branch = f"10.{draw.randint(100, 250)}.{draw.randrange(0, 256, 4)}.0/22"
    sites = [
        new.outside(f"site{n}", blocks=(block, f"2001:db8:{n}000::/36"))
        for n, block in enumerate(hosts.SITES, 1)
    ]
    cast = Cast(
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
        names=_names(draw, sites),
    )
    cast.actors = _actors(scenario, cast, new, draw)
    cast.dark = replace(cast.dark, blocks=tuple(f"{new.prefix}.{n}/32" for n in sorted(new.free)))
    return cast


def _actors(scenario: Scenario, cast: Cast, new: _Addresses, draw: Draw) -> list[Actor]:
    crowds = ip_network(hosts.CROWDS).subnets(new_prefix=13)
    known: dict[str | int, Actor] = {}
    for n, attack in enumerate(scenario.attack):
        if (attack.actor or n) not in known:
            remote = new.outside(f"attacker{n}", blocks=(str(next(crowds)),), answers="few")
            inside = draw.choice(scenario.origins(attack)) == "inside"
            host = new.inside(f"infected{n}") if inside else remote
            domain = f"{draw.choice(('t.', 'ns1.', ''))}{draw.choice(WORDS)}{n}.test"
            known[attack.actor or n] = Actor(host, remote, draw.choice(cast.servers), domain)
    return [known[attack.actor or n] for n, attack in enumerate(scenario.attack)]


def _names(draw: Draw, sites: list[Host]) -> dict[str, list[str]]:
    names = {}
    for _ in range(DOMAINS):
        domain = "".join(draw.sample(WORDS, draw.randint(1, 3))) + ".example"
        blocks = draw.choice(sites).blocks[: 1 + draw.chance(0.2)]
        for prefix in ("www", *draw.sample((*_PREFIXES, draw.word(14) + ".cdn"), draw.rank(5))):
            names[f"{prefix}.{domain}"] = [draw.address(block) for block in blocks]
    return names
