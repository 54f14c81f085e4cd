"""The alarms that involve one host, in time order."""

import collections
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from flowjury.detection.incidents.incident import Incident

FEW = 4  # among more sources or targets than this, a host is one of a crowd and not singled out


def main_hosts(*sides: Sequence[str]) -> list[str]:
    """The hosts of those sides of an incident that are no crowd, in order."""
    return list(dict.fromkeys(host for side in sides if len(side) <= FEW for host in side))


class Story(NamedTuple):
    host: str
    incidents: tuple[Incident, ...]


def stories(incidents: Iterable[Incident]) -> list[Story]:
    """One for each host in several alarms, longest first, unless a longer story holds them all."""
    parts: dict[str, list[Incident]] = collections.defaultdict(list)
    for incident in sorted(incidents, key=lambda incident: incident.first_seen):
        if incident.is_alarm:
            for host in main_hosts(incident.sources, incident.targets):
                parts[host].append(incident)
    told: list[Story] = []
    holding: dict[str, list[set[str]]] = collections.defaultdict(list)
    for host, part in sorted(parts.items(), key=lambda item: -len(item[1])):
        ids = {incident.id for incident in part}
        if len(ids) > 1 and not any(ids <= other for other in holding[part[0].id]):
            told.append(Story(host, tuple(part)))
            for each in ids:
                holding[each].append(ids)
    return told
