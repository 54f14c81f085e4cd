"""Incidents as users see them."""

import datetime
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Self

from flowjury.detection.ballot import SEVERITIES, Severity
from flowjury.detection.reasons import Factor, Vote


@dataclass(frozen=True)
class Incident:
    """The lists of addresses and ports are capped; the counts are not."""

    id: str
    revision: int
    kind: str
    severity: Severity
    sources: tuple[str, ...]
    targets: tuple[str, ...]
    first_seen: datetime.datetime
    last_seen: datetime.datetime
    flows: int
    jurors: tuple[str, ...]
    reason: str
    filter: str
    direction: str
    protocol: str | None
    ports: tuple[int, ...]
    open_ports: tuple[int, ...]
    source_count: int
    target_count: int
    port_count: int
    packets: int
    bytes: int
    names: dict[str, str]  # by address
    domain: str | None  # the registered domain of a tunnel, or the one that all names share
    raised_by: tuple[str, ...]
    votes: tuple[Vote, ...]
    factors: tuple[Factor, ...]
    withdrawn: bool = False  # a sensor reported it, and then another incident took its flows

    @property
    def is_alarm(self) -> bool:
        return self.severity != "low"

    def as_json(self) -> dict[str, Any]:
        times = {name: stamp(getattr(self, name)) for name in ("first_seen", "last_seen")}
        return asdict(self) | times

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        plain: dict[str, Any] = {
            name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()
        }
        for name in ("first_seen", "last_seen"):
            plain[name] = datetime.datetime.fromisoformat(fields[name])
        plain["votes"] = tuple(Vote(**vote) for vote in fields["votes"])
        plain["factors"] = tuple(Factor(**factor) for factor in fields["factors"])
        return cls(**plain)


def stamp(time: datetime.datetime) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def ranked(incidents: Iterable[Incident]) -> list[Incident]:
    """The most severe first; then those that start at home; then the larger."""
    return sorted(
        incidents,
        key=lambda i: (-SEVERITIES.index(i.severity), i.direction == "inbound", -i.flows, i.id),
    )
