"""The alarms that involve one host, in time order."""

import collections
from collections.abc import Iterable
from typing import NamedTuple

from flowjury.detection.incidents.incident import Incident

_FEW = 4  # a host among more sources or targets than this is one of a crowd, not a character


class Story(NamedTuple):
    host: str
    incidents: tuple[Incident, ...]


def stories(incidents: Iterable[Incident]) -> list[Story]:
    """One for each host in several alarms, longest first, unless a longer story holds them all."""
    parts: dict[str, list[Incident]] = collections.defaultdict(list)
    for incident in sorted(incidents, key=lambda incident: incident.first_seen):
        sides = [side for side in (incident.sources, incident.targets) if len(side) <= _FEW]
        for host in dict.fromkeys(host for side in sides for host in side):
            parts[host] += [incident] * incident.is_alarm
    told: list[Story] = []
    holding: dict[str, list[set[str]]] = collections.defaultdict(list)
    for host, part in sorted(parts.items(), key=lambda item: -len(item[1])):
        ids = {incident.id for incident in part}
        if len(ids) > 1 and not any(ids <= other for other in holding[part[0].id]):
            told.append(Story(host, tuple(part)))
            for each in ids:
                holding[each].append(ids)
    return told
