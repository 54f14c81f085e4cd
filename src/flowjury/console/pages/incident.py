"""One incident: why it was raised, and what can be done about it."""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

from flowjury.console import notes, samples
from flowjury.console.contrast import contrasts
from flowjury.console.rendering import Page
from flowjury.console.risk import FEW
from flowjury.console.snapshot import Snapshot
from flowjury.console.timeline import TimelineChart
from flowjury.console.wording import kind_name
from flowjury.core.wording import counted
from flowjury.detection.incidents.incident import Incident
from flowjury.detection.juror import SEVERITIES
from flowjury.detection.samples import ALARM_FLOWS
from flowjury.errors import InputError
from flowjury.pipeline.jury import JURORS
from flowjury.store import blocks, flows, incidents, rules, summaries, verdicts
from flowjury.store.incidents import Filter, Stored

NEIGHBOURS = 6

_NEAR_SECONDS = 86400


class Event(NamedTuple):
    time: float
    text: str


def evidence(store: Snapshot, stored: Stored, most_flows: int = ALARM_FLOWS) -> Page:
    """The page without its buttons, as a report holds it."""
    incident = stored.incident
    sample = samples.rows(flows.of_incident(store.db, stored.number))
    host = _main_host(incident)
    values = {
        "stored": stored,
        "incident": incident,
        "absent": [name for name in JURORS if all(v.juror != name for v in incident.votes)],
        "contrasts": contrasts(incident, store.normal),
        "host": host,
        "timeline": TimelineChart.of([stored, *_neighbours(store, incident, host)]),
        "events": _events(store, stored),
        "sample": sample[:most_flows],
    }
    return Page("incident", f"{kind_name(incident.kind)} {incident.id}", values)


def incident(store: Snapshot, stored: Stored, typed: Mapping[str, str]) -> Page:
    """`typed` is a form that was refused, to be shown again."""
    page = evidence(store, stored)
    try:
        proposal, obstacle = rules.text_of(rules.propose_allow(store.db, stored)), ""
    except InputError as error:
        proposal, obstacle = "", f"This incident {error.cause}."
    waiting = incidents.find(store.db, Filter(statuses=("open",)), 2)
    origin, parties = stored.incident.id, _parties(stored.incident)
    allowing = {} if stored.status == "open" else rules.allowing(store.db, stored)
    controls = {
        "typed": typed,
        "edit": notes.edit_of(typed, stored),
        "max_note": verdicts.MAX_NOTE,
        "proposal": proposal,
        "obstacle": obstacle,
        "allowing": {number: rules.text_of(rule) for number, rule in allowing.items()},
        "signatures": [made for made in rules.list_signatures(store.db) if made.origin == origin],
        "next": next((other for other in waiting if other.number != stored.number), None),
        "sensor": store.sensor,
        "parties": parties,
        "proven": samples.proven_hosts(flows.of_incident(store.db, stored.number)),
        "blocks": [block for host in parties for block in blocks.find(store.db, host, limit=1)],
    }
    return page._replace(values=page.values | controls)


def _parties(incident: Incident) -> list[str]:
    """Its hosts, with the likeliest to be blocked first: the outsiders, or else the sources."""
    sides = [incident.sources, incident.targets][:: -1 if incident.direction == "outbound" else 1]
    return list(dict.fromkeys(itertools.chain(*sides)))


def _main_host(incident: Incident) -> str | None:
    """The home host that the incident is about, if there is one."""
    sides = [incident.sources, incident.targets][:: -1 if incident.direction == "inbound" else 1]
    return next((side[0] for side in sides if 0 < len(side) <= FEW), None)


def _neighbours(store: Snapshot, incident: Incident, host: str | None) -> list[Stored]:
    if host is None:
        return []
    first, last = incident.first_seen.timestamp(), incident.last_seen.timestamp()
    near = Filter(first - _NEAR_SECONDS, last + _NEAR_SECONDS, host)
    ids = summaries.nearest(store.db, near, first, NEIGHBOURS + 1)
    return [incidents.get(store.db, each) for each in ids if each != incident.id][:NEIGHBOURS]


def _events(store: Snapshot, stored: Stored) -> list[Event]:
    incident, revisions = stored.incident, summaries.revisions(store.db, stored.number)
    events = [Event(incident.first_seen.timestamp(), "First flow")]
    if len(revisions) > 1:
        for level, alike in itertools.groupby(revisions, lambda revision: revision.severity):
            time, _, count = next(alike)
            events.append(
                Event(time, f"Reported as {SEVERITIES[level]}, at {counted(count, 'flow')}")
            )
    last = f"Last seen, at {counted(incident.flows, 'flow')}"
    return [*events, Event(incident.last_seen.timestamp(), last)]
