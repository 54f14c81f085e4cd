"""Writes a signature for attacks like one that was confirmed.

Anomalies are folded into families, so one incident may hold several behaviours. Each gets a trigger
of its own.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from flowjury.core.wording import counted
from flowjury.detection.incidents.incident import Incident
from flowjury.detection.samples import NORMAL
from flowjury.detection.signatures.induce import Condition, meet, separate
from flowjury.errors import InputError
from flowjury.flows.batch import Flows

LEAST_NORMAL = 500
MOST_BEHAVIOURS = 5

_CROWD = 10  # sources
_LEAST_ALIKE = 3  # flows that make a behaviour
_MOST_MIN_FLOWS = 10

_HEAD = """\
# From incident {id}. It fits {covered} of its {sampled} sampled flows,
# and none of {normal:,} records of normal traffic.
[[signature]]
kind = "{name}"
flows = {flows}
scope = {scope}
rank = 10
min_flows = {min_flows}
"""
_TRIGGER = """
[[signature.trigger]]
when = '{when}'
sentence = "{{sources}} sent {{targets}} traffic like the confirmed {name}, on {{ports}}: \
{{flows:flow}}, {{bytes}} in {{time}}."
"""

Behaviour = Sequence[Condition]


def signature_text(name: str, incident: Incident, attack: Flows, others: Flows) -> str:
    """TOML that fits most of `attack`, and none of the `others` that were judged NORMAL."""
    if not len(attack):
        raise InputError(incident.id, "the store holds none of its flows to make a signature from")
    normal = others["judged"] == NORMAL
    if normal.sum() < LEAST_NORMAL:
        cause = f"the store has {normal.sum()} records of normal traffic to test a signature on"
        raise InputError(incident.id, f"{cause}, and needs {LEAST_NORMAL}")
    crowd = incident.source_count >= _CROWD and incident.source_count > incident.target_count
    behaviours: list[Behaviour] = []
    covered, obstacles = np.zeros(len(attack), bool), []
    for rows in _groups(attack, crowd):
        if covered[rows].mean() < 0.5 and len(behaviours) < MOST_BEHAVIOURS:
            conditions = separate(attack.take(rows), others, normal, crowd)
            if obstacle := _obstacle(conditions, others, normal):
                obstacles.append(obstacle)
            else:
                behaviours.append(conditions)
                covered |= meet([c.text for c in conditions], attack)
    if covered.mean() < 0.5:
        cause = next(iter(obstacles), "its flows have too little in common")
        raise InputError(incident.id, f"no conditions set it apart from normal traffic: {cause}")
    head = _HEAD.format(
        id=incident.id,
        covered=covered.sum(),
        sampled=len(attack),
        normal=normal.sum(),
        name=name,
        flows=_members(behaviours),
        scope='["dst"]' if crowd else '["src"]',
        min_flows=_min_flows(incident, covered.mean(), crowd),
    )
    return head + "".join(_TRIGGER.format(name=name, when=_all(b)) for b in behaviours)


def _groups(attack: Flows, crowd: bool) -> Iterator[np.ndarray]:
    """The rows of each host and service, the largest group first; then all rows."""
    keys = attack.key(("dst" if crowd else "src", "protocol", "dst_port"))
    groups = sorted((np.flatnonzero(keys == key) for key in np.unique(keys)), key=len, reverse=True)
    yield from (rows for rows in groups if len(rows) >= _LEAST_ALIKE)
    yield np.arange(len(attack))


def _obstacle(conditions: Behaviour, others: Flows, normal: np.ndarray) -> str:
    if len(conditions) < 2:
        return "its flows have too little in common"
    if alike := int((meet([c.near for c in conditions], others) & normal).sum()):
        return (
            f"the best, {_all(conditions)}, fits or nearly fits {counted(alike, 'normal record')}"
        )
    return ""


def _all(conditions: Behaviour) -> str:
    return " and ".join(condition.text for condition in conditions)


def _members(behaviours: Sequence[Behaviour]) -> str:
    if len(behaviours) == 1:
        return f"'{_all(behaviours[0])}'"
    return "'''\n" + "\nor ".join(f"({_all(b)})" for b in behaviours) + "\n'''"


def _min_flows(incident: Incident, coverage: float, crowd: bool) -> int:
    """A quarter of what one attacker sent in an hour, so that a stray match is no alarm."""
    hours = max((incident.last_seen - incident.first_seen).total_seconds() / 3600, 1)
    hosts = incident.target_count if crowd else incident.source_count
    return int(np.clip(incident.flows * coverage / hours / hosts / 4, 1, _MOST_MIN_FLOWS))
