"""One store's blocks in the kernel: two sets with expiry, in the table `inet flowjury`.

Packets are dropped before and after routing, which covers a host and a gateway alike. Sets and
chains carry a tag from the store, so that the sensors of one machine leave each other alone.
"""

import ipaddress
import json
import math
import re
import secrets
import sqlite3
from collections.abc import Collection, Mapping
from typing import Any

from flowjury.flows.addresses import Address
from flowjury.sensor.blocking.commands import run
from flowjury.store import state

TABLE = "inet flowjury"

_CHAINS = {"from": ("prerouting", "saddr"), "to": ("postrouting", "daddr")}
_PRIORITY = -310  # ahead of connection tracking and of address translation
_FAMILIES = {4: "ip", 6: "ip6"}


def stored_tag(db: sqlite3.Connection) -> str | None:
    tag = state.get(db, "nftables")
    return tag if isinstance(tag, str) and re.fullmatch("[0-9a-f]{8}", tag) else None


def new_tag(db: sqlite3.Connection) -> str:
    state.put(db, "nftables", tag := secrets.token_hex(4))
    return tag


def check() -> None:
    """Raises `CommandError` unless nftables can be used."""
    run("nft", "list", "tables")


def _listing() -> list[dict[str, Any]]:
    if f"table {TABLE}" not in run("nft", "list", "tables").splitlines():
        return []
    return json.loads(run("nft", "--json", "list", "table", *TABLE.split()))["nftables"]


def _sets(listing: list[dict[str, Any]], tag: str) -> dict[str, set[Address]]:
    return {
        found["name"]: {
            ipaddress.ip_address(each if isinstance(each, str) else each["elem"]["val"])
            for each in found.get("elem", ())
        }
        for item in listing
        if (found := item.get("set")) and found["name"].endswith(tag)
    }


def holds(tag: str, addresses: Collection[Address]) -> bool:
    """Whether just these are blocked."""
    listing = _listing()
    rules = sum(item["rule"]["chain"].endswith(tag) for item in listing if "rule" in item)
    whole = rules == len(_CHAINS) * len(_FAMILIES)
    held = set().union(*_sets(listing, tag).values())
    return held == set(addresses) and (whole or not held)


def replace(tag: str, seconds: Mapping[Address, float]) -> None:
    """Block just these, each for so long, in one atomic step."""
    lines = [f"add table {TABLE}"]
    for version in _FAMILIES:
        name = f"{TABLE} blocked{version}_{tag}"
        lines.append(f"add set {name} {{ type ipv{version}_addr; flags timeout; }}")
        lines.append(f"flush set {name}")
        elements = [_element(a, left) for a, left in seconds.items() if a.version == version]
        if elements:
            lines.append(f"add element {name} {{ {', '.join(elements)} }}")
    for chain, (hook, end) in _CHAINS.items():
        name = f"{TABLE} {chain}_{tag}"
        lines.append(f"add chain {name} {{ type filter hook {hook} priority {_PRIORITY}; }}")
        lines.append(f"flush chain {name}")
        for version, family in _FAMILIES.items():
            lines.append(f"add rule {name} {family} {end} @blocked{version}_{tag} drop")
    run("nft", "--file", "-", script="\n".join(lines) + "\n")


def remove(tag: str, addresses: Collection[Address] | None) -> set[Address]:
    """Unblock these, or all. Returns those that were blocked."""
    lines, removed = [], set()
    for name, held in _sets(_listing(), tag).items():
        for address in held if addresses is None else held.intersection(addresses):
            # Adding it first keeps the step from failing if it has expired meanwhile.
            element = f"element {TABLE} {name} {{ {address} }}"
            lines += [f"add {element}", f"delete {element}"]
            removed.add(address)
    if lines:
        run("nft", "--file", "-", script="\n".join(lines) + "\n")
    return removed


def _element(address: Address, seconds: float) -> str:
    """A timeout of 0 would mean for ever."""
    return f"{address} timeout {max(math.ceil(seconds), 1)}s"
