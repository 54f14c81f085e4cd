"""Puts a case and its signs into words."""

import collections
from collections.abc import Iterator, Mapping
from dataclasses import replace

from flowjury.core.wording import counted
from flowjury.detection.incidents.build import incident_of
from flowjury.detection.incidents.finding import Finding, Shown
from flowjury.detection.incidents.incident import Incident, SeenSign
from flowjury.detection.juror import LOW
from flowjury.detection.kinds import kind_of
from flowjury.flows.addresses import address_of

_DEEDS = 3  # that a case's one line names


def with_signs(incident: Incident, finding: Finding, spelling: Mapping[int, str]) -> Incident:
    """Completes the incident of a case or of a step. Any other stays as it is."""
    if finding.signs:
        incident = replace(incident, signs=tuple(_seen(s, spelling) for s in finding.signs))
    if not finding.members:
        return incident
    *earlier, last = list(_deeds(incident, finding))[:_DEEDS] or [""]
    told = f": it {', '.join(earlier)}{' and ' if earlier else ''}{last}" if last else ""
    count = len({sign.name for sign in finding.signs if sign.weight > 0})
    support = f" {counted(count, 'sign')} point to it." if count > 1 else ""
    reason = f"{incident.reason}{told}.{support}"
    return replace(incident, reason=reason, filter=f"host {incident.sources[0]}")


def _seen(shown: Shown, spelling: Mapping[int, str]) -> SeenSign:
    rule = replace(shown.row.rule, triggers=(("low", shown.sentence),))
    told = incident_of(replace(shown.row, rule=rule), spelling)
    party = str(address_of(*shown.party)) if shown.party else None
    return SeenSign(shown.name, party, told.first_seen, told.reason, shown.weight)


def _deeds(case: Incident, finding: Finding) -> Iterator[str]:
    """What the host did, the most telling first, each with its most suspect party."""
    (host,) = finding.hosts["source"]
    alarms = [member for member in finding.members if member.severity > LOW]
    parties: dict[str, list[str]] = collections.defaultdict(list)
    for member in sorted(alarms, key=lambda member: -kind_of(member.rule.kind).weight):
        kind, is_source = kind_of(member.rule.kind), member.facing(host) == "target"
        if deed := kind.deed if is_source else kind.victim_deed:
            ends = member.hosts["target"] | member.hosts["source"]
            parties[deed] += [str(address_of(*memoryview(end).cast("q"))) for end in ends]
    places = {address: place for place, address in enumerate(case.targets)}
    for deed, addresses in parties.items():
        others = set(addresses) - set(case.sources)
        first = min(others, key=lambda a: (places.get(a, len(places)), a), default=case.sources[0])
        name = f" ({case.names[first]})" if case.names.get(first, first) != first else ""
        more = f" and {counted(len(others) - 1, 'other host')}" if len(others) > 1 else ""
        yield deed.format(targets=f"{first}{name}{more}")
