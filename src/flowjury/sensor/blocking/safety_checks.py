"""The reasons not to block an address. Each check returns one, or an empty string."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from flowjury.detection.incidents.incident import Incident
from flowjury.errors import InputError
from flowjury.flows.addresses import Address, Network
from flowjury.sensor.blocking.settings import OF_BYSTANDERS
from flowjury.store import blocks, incidents
from flowjury.store.blocks import Block

REQUEST_SECONDS = 600  # an older request is not carried out
HARMLESS: tuple[incidents.Status, ...] = ("dismissed", "allowed")


@dataclass(frozen=True)
class Spared:
    """The addresses that are never blocked."""

    never: Sequence[Network]
    protected: Mapping[Address, str]
    home: Sequence[Network]

    def objection(self, text: str) -> str:
        try:
            address = blocks.parse_address(text)
        except InputError as error:
            return f"it {error.cause}"
        if str(address) != text:
            return "the address is not in its usual form"
        if any(address in network for network in self.never):
            return "it is on the never-block list"
        if address in self.protected:
            return f"it is {self.protected[address]}"
        special = address.is_loopback or address.is_multicast or address.is_link_local
        if special or address.is_unspecified or text == "255.255.255.255":
            return "it is no address of a remote host"
        if any(address in network for network in self.home):
            return "it is a home host"
        return ""


def cleared(db: sqlite3.Connection) -> dict[str, str]:
    """The origins of live blocks that are no ground for one, each with the objection."""
    rows = db.execute(
        f"SELECT id, {incidents.STATUS} AS status FROM {incidents.JOINED}"
        f" WHERE id IN (SELECT origin FROM blocks WHERE state IN {blocks.LIVE})"
        f" AND (status IN {HARMLESS} OR kind IN (SELECT value FROM json_each(?)))",
        [json.dumps(OF_BYSTANDERS)],
    )
    return {
        origin: f"its incident is {status}" if status in HARMLESS else "reflectors are bystanders"
        for origin, status in rows
    }


def against_request(db: sqlite3.Connection, block: Block, now: float) -> str:
    try:
        incident = incidents.get(db, block.origin).incident
    except InputError as error:
        return error.cause
    if block.address not in (*incident.sources, *incident.targets):
        return "it has no part in the incident"
    return "no sensor took it up in time" if now - block.made > REQUEST_SECONDS else ""


def stored_match(db: sqlite3.Connection, alarm: Incident) -> incidents.Stored | None:
    """The stored incident that tells of a verified alarm. A crowd may not list all its sources."""
    for host in (alarm.sources[0], alarm.targets[0]):
        wanted = incidents.Filter(
            since=alarm.first_seen.timestamp(),
            host=host,
            kind=alarm.kind,
            sensor=alarm.sensor or "",
            statuses=("open", "confirmed", *HARMLESS),
        )
        found = [each for each in incidents.find(db, wanted, 20) if _covers(each.incident, alarm)]
        if found:
            return max(found, key=lambda each: each.incident.last_seen)
    return None


def _covers(incident: Incident, alarm: Incident) -> bool:
    named = alarm.sources[0] in incident.sources or incident.source_count > len(incident.sources)
    same_port = not alarm.ports or not set(alarm.ports).isdisjoint(incident.ports)
    same_target = not set(alarm.targets).isdisjoint(incident.targets)
    return (
        named
        and (same_port or incident.port_count > len(incident.ports))
        and (same_target or incident.target_count > len(incident.targets))
    )
