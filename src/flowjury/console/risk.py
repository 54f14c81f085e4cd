"""Which home hosts are at most risk.

Each kind of alarm counts once for a host, at its worst, so that a chain of different steps outranks
one thing that repeats. A source weighs twice as much as a target: it may be in other hands.
"""

import sqlite3
from dataclasses import dataclass, field

from flowjury.detection.cases import FEW
from flowjury.detection.juror import SEVERITIES
from flowjury.store import summaries
from flowjury.store.incidents import Filter

WEIGHED = 2000  # the highest-ranked alarms

_SEVERITY_WEIGHTS = (0, 1, 3)
_ROLE_WEIGHTS = {"source": 2, "target": 1}
_OUTSIDERS = {("inbound", "source"), ("outbound", "target")}


@dataclass
class Risk:
    address: str
    sensor: str  # the same address at another site is another host
    alarms: int = 0  # among those weighed; it breaks ties
    worst: dict[tuple[str, str], int] = field(default_factory=dict)  # by role and kind

    @property
    def score(self) -> int:
        pairs = self.worst.items()
        return sum(_ROLE_WEIGHTS[role] * _SEVERITY_WEIGHTS[level] for (role, _), level in pairs)

    @property
    def severity(self) -> str:
        return SEVERITIES[max(self.worst.values())]

    def kinds(self, role: str) -> list[str]:
        return [kind for its_role, kind in self.worst if its_role == role]


def riskiest(db: sqlite3.Connection, wanted: Filter) -> list[Risk]:
    hosts: dict[tuple[str, str], Risk] = {}
    for side in summaries.sides(db, wanted, WEIGHED, FEW):
        if (side.direction, side.role) in _OUTSIDERS:
            continue
        for address in side.addresses:
            host = address, side.sensor
            risk = hosts.get(host) or hosts.setdefault(host, Risk(*host))
            risk.alarms += 1
            risk.worst.setdefault((side.role, side.kind), side.severity)  # the worst come first
    return sorted(
        hosts.values(), key=lambda risk: (-risk.score, -risk.alarms, risk.address, risk.sensor)
    )
