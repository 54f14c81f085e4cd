"""The addresses that this machine cannot do without: its own, its gateways' and its resolvers'."""

import contextlib
import ipaddress
import json
import re
from collections.abc import Iterator
from pathlib import Path

from flowjury.flows.addresses import Address
from flowjury.sensor.blocking.commands import CommandError, run

# The first often names only a stub on loopback. The others name the servers behind it.
RESOLVER_FILES = (
    Path("/etc/resolv.conf"),
    Path("/run/systemd/resolve/resolv.conf"),
    Path("/run/NetworkManager/no-stub-resolv.conf"),
    Path("/run/dnsmasq/resolv.conf"),
)
RESOLVED = Path("/run/systemd/resolve")

_SERVER = re.compile(r"\[([^]%]+)|([\d.]+):\d+(?![\w:])|([^%#]+)")  # without port, link or name


def find_protected() -> dict[Address, str]:
    """Each with what it is."""
    found = {
        "a resolver of this machine": _resolvers(),
        "a gateway of this machine": _gateways(),
        "this machine's own address": _own(),
    }
    return {a: role for role, texts in found.items() for text in texts for a in _parsed(text)}


def _parsed(text: str) -> Iterator[Address]:
    if server := _SERVER.match(text):
        with contextlib.suppress(ValueError):
            yield ipaddress.ip_address(server[server.lastindex or 0])


def _own() -> Iterator[str]:
    for link in json.loads(run("ip", "-json", "address")):
        yield from (each.get("local", "") for each in link.get("addr_info", ()))


def _gateways() -> Iterator[str]:
    for link in json.loads(run("ip", "-json", "address")):  # the far ends of PPP links and tunnels
        yield from (each.get("address", "") for each in link.get("addr_info", ()))
    for route in json.loads(run("ip", "-json", "route", "show", "table", "all")):
        for hop in (route, *route.get("nexthops", ())):
            yield hop.get("gateway") or hop.get("via", {}).get("host", "")


def _resolvers() -> Iterator[str]:
    for path in RESOLVER_FILES:
        with contextlib.suppress(OSError):
            yield from re.findall(r"(?m)^\s*nameserver\s+(\S+)", path.read_text(errors="replace"))
    if RESOLVED.is_dir():  # its file leaves out the servers that answer for some domains only
        with contextlib.suppress(CommandError):
            yield from run("resolvectl", "dns").split()
