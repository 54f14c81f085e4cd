"""Ranks home hosts: by their cases, and then by their alarms."""

import sqlite3
from dataclasses import dataclass, field

from flowjury.detection.cases import FEW
from flowjury.detection.juror import SEVERITIES
from flowjury.detection.kinds import CASE
from flowjury.store import summaries
from flowjury.store.incidents import Filter

READ = 2000  # the highest-ranked alarms

_OUTSIDERS = {("inbound", "source"), ("outbound", "target")}


@dataclass
class RankedHost:
    address: str
    sensor: str  # the same address at another site is another host
    case: int = 0  # the severity of its worst case, if it has one
    worst: int = 0  # and of its worst alarm
    alarms: int = 0  # the members of its cases among them, but not the cases
    roles: dict[tuple[str, str], None] = field(default_factory=dict)  # each with a kind

    @property
    def severity(self) -> str:
        return SEVERITIES[self.case or self.worst]

    def kinds(self, role: str) -> list[str]:
        return [kind for its_role, kind in self.roles if its_role == role]


def ranked_hosts(db: sqlite3.Connection, wanted: Filter) -> list[RankedHost]:
    hosts: dict[tuple[str, str], RankedHost] = {}
    for side in summaries.sides(db, wanted, READ, FEW):
        if (side.direction, side.role) in _OUTSIDERS or (side.kind, side.role) == (CASE, "target"):
            continue
        for address in side.addresses:
            key = address, side.sensor
            host = hosts.get(key) or hosts.setdefault(key, RankedHost(*key))
            if side.kind == CASE:
                host.case = max(host.case, side.severity)
            else:
                host.worst, host.alarms = max(host.worst, side.severity), host.alarms + 1
                host.roles[side.role, side.kind] = None
    return sorted(
        hosts.values(),
        key=lambda h: (-h.case, -h.worst, -len(h.roles), -h.alarms, h.address, h.sensor),
    )
