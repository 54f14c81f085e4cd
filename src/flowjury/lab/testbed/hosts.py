"""The lab's hosts and the addresses that they own.

Outside addresses come from ranges that the Internet does not route: 198.18.0.0/15, 240.0.0.0/4
and 2001:db8::/32.
"""

from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from typing import Literal

from flowjury.lab.distributions import Rng

BACKBONE = "198.18.0.0/15"
SITES = ("240.0.0.0/8", "241.0.0.0/8")
PEERS, DEAD = "242.0.0.0/7", "244.0.0.0/7"
CROWDS = "248.0.0.0/6"
ALIVE_MASK, ALIVE_BITS = 15, 3


@dataclass(frozen=True)
class Host:
    name: str
    address: str
    address6: str
    inside: bool
    blocks: tuple[str, ...] = ()  # further addresses
    answers: Literal["all", "few", "none"] = "all"  # which of those do; see `is_alive`
    stealthy: bool = False  # closed ports say nothing


def is_alive(address: str) -> bool:
    """Whether an address is among the few of its block that answer."""
    return int(ip_address(address)) & ALIVE_MASK == ALIVE_BITS


def alive_in(block: str) -> list[str]:
    return [address for address in map(str, ip_network(block)) if is_alive(address)]


@dataclass(frozen=True)
class Actor:
    """The hosts of one attacker."""

    host: Host  # where its tools run: an infected client, or `remote`
    remote: Host  # its own machine outside, with a block for forged addresses
    victim: Host
    domain: str

    def crowd(self, rng: Rng, size: int, alive: bool = False) -> list[str]:
        """Addresses of the remote host's block, which either all answer or all do not."""
        found: list[str] = []
        while len(found) < size:
            if is_alive(address := rng.address(self.remote.blocks[0])) == alive:
                found.append(address)
        return found


@dataclass
class Topology:
    lan: str
    gateway: Host
    core: Host
    resolver: Host
    branch: Host  # a routed part of the victim network
    dark: Host  # owns the unused addresses of the LAN, and never answers
    provider: Host  # public name and time services
    peers: Host  # the far end of scripted conversations
    dead: Host
    sites: list[Host]
    servers: list[Host]
    clients: list[Host]
    names: dict[str, list[str]]  # web sites' addresses, the most popular first
    actors: list[Actor] = field(default_factory=list)  # one for each attack

    @property
    def hosts(self) -> list[Host]:
        single = (self.gateway, self.core, self.resolver, self.branch, self.dark, self.provider)
        hostile = (host for actor in self.actors for host in (actor.host, actor.remote))
        groups = (*self.sites, *self.servers, *self.clients, *hostile)
        return list(dict.fromkeys((*single, self.peers, self.dead, *groups)))
