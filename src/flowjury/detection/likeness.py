"""Writes a signature for attacks like one that was confirmed."""

import numpy as np

from flowjury.detection.conditions import meet, separate
from flowjury.detection.incidents import Incident
from flowjury.detection.samples import NORMAL
from flowjury.errors import InputError
from flowjury.flows.batch import Flows
from flowjury.flows.features import FEATURES
from flowjury.words import counted

LEAST_NORMAL = 500

_CROWD = 10
_MOST_MIN_FLOWS = 10

_TEXT = """\
# From incident {id}. It fits {covered} of its {sampled} sampled flows,
# and none of {normal:,} records of normal traffic.
[[signature]]
kind = "{name}"
flows = '{flows}'
scope = {scope}
rank = 10
min_flows = {min_flows}

[[signature.trigger]]
when = '{when}'
sentence = "{{sources}} sent {{targets}} traffic like the confirmed {name}, on {{ports}}: \
{{flows:flow}}, {{bytes}} in {{time}}."
"""


def signature_text(name: str, incident: Incident, attack: Flows, others: Flows) -> str:
    """TOML that fits most of `attack`, and none of the `others` that were judged NORMAL."""
    if not len(attack):
        raise InputError(incident.id, "the store holds none of its flows to make a signature from")
    normal = others["judged"] == NORMAL
    if normal.sum() < LEAST_NORMAL:
        cause = f"the store has {normal.sum()} records of normal traffic to test a signature on"
        raise InputError(incident.id, f"{cause}, and needs {LEAST_NORMAL}")
    crowd = incident.source_count >= _CROWD and incident.source_count > incident.target_count
    conditions = separate(attack, others, normal, crowd)
    own = [c.text for c in conditions if FEATURES[c.feature].set != "context"]
    context = [c.text for c in conditions if c.text not in own]
    alike = int((meet([c.near for c in conditions], others) & normal).sum())
    if alike or not own:
        cause = "its flows have too little in common"
        if len(conditions) > 1:
            best = " and ".join(own + context)
            cause = f"the best, {best}, fits or nearly fits {counted(alike, 'normal record')}"
        raise InputError(incident.id, f"no conditions set it apart from normal traffic: {cause}")
    covered = meet(own + context, attack)
    return _TEXT.format(
        id=incident.id,
        covered=covered.sum(),
        sampled=len(attack),
        normal=normal.sum(),
        name=name,
        flows=" and ".join(own),
        scope='["dst"]' if crowd else '["src"]',
        min_flows=_min_flows(incident, covered.mean(), crowd),
        when=" and ".join(context or own[1:] or own),
    )


def _min_flows(incident: Incident, coverage: float, crowd: bool) -> int:
    """A quarter of what one attacker sent in an hour, so that a stray match is no alarm."""
    hours = max((incident.last_seen - incident.first_seen).total_seconds() / 3600, 1)
    hosts = incident.target_count if crowd else incident.source_count
    return int(np.clip(incident.flows * coverage / hours / hosts / 4, 1, _MOST_MIN_FLOWS))
