"""What the store knows of normal traffic: its recent sample, less attacks and allowed traffic.

A record's `judged` code is what the jurors thought at that moment. The first flows of an attack
pass as normal, and verdicts come later, so records are also matched to incidents by their hosts
and times.
"""

import ipaddress
import json
import sqlite3
from collections.abc import Iterable, Sequence

import numpy as np

from flowjury.detection.allow.from_incident import Extent
from flowjury.detection.allow.rules import AllowRule, allowed_outright, first_fitting
from flowjury.detection.cases import is_case
from flowjury.detection.incidents.incident import Incident
from flowjury.detection.kinds import CASE, kind_of
from flowjury.detection.samples import ATTACK, FLOW_KEY, NORMAL
from flowjury.flows.addresses import halves
from flowjury.flows.batch import Flows
from flowjury.flows.features.decaying_counters import combine
from flowjury.store import flows, incidents, suppression
from flowjury.store.incidents import AMONG, BARE_ID, EVERY_STATUS, Filter, Stored

_LEAD_SECONDS = 600  # an attack may run this long before and after the flows of its incident
_MOST = 2000  # alarms or dismissed incidents that are read, since a sensor may wait to write


def for_baseline(db: sqlite3.Connection) -> Flows:
    """Anomalies stay unless confirmed: without them, each profile would be narrower."""
    recent = _unallowed(db)
    alarms = [s for s in _alarms(db, recent) if not kind_of(s.incident.kind).unexplained]
    attacks = within(recent, [*alarms, *_confirmed(db, recent)])
    return recent.take(np.flatnonzero((recent["judged"] != ATTACK) & ~attacks))


def unsuspected(db: sqlite3.Connection, also: Sequence[Stored] = ()) -> Flows:
    """The recent records that are part of no alarm and of no confirmed incident."""
    recent = _unallowed(db)
    suspect = within(recent, [*_alarms(db, recent), *_confirmed(db, recent), *also])
    return recent.take(np.flatnonzero((recent["judged"] != ATTACK) & ~suspect))


def drop_allowed(db: sqlite3.Connection, rules: Sequence[AllowRule]) -> None:
    """Take out of the sample what was drawn before a rule came to allow it."""
    if rules:
        recent = flows.recent(db)
        flows.drop_recent(db, recent["sample_key"][_allowed(db, recent, rules)])


def _unallowed(db: sqlite3.Connection) -> Flows:
    recent, rules = flows.recent(db), list(suppression.numbered_rules(db).values())
    return recent.take(np.flatnonzero(~_allowed(db, recent, rules)))


def _allowed(db: sqlite3.Connection, recent: Flows, rules: Sequence[AllowRule]) -> np.ndarray:
    """A rule for one kind may fit all traffic, and allows only that of incidents of its kind."""
    allowed = allowed_outright(rules, recent)
    for kind in {kind for rule in rules for kind in rule.kind}:
        fitting = (
            first_fitting([rule for rule in rules if kind in rule.kind], [kind], recent)[0] > 0
        )
        if len(rows := np.flatnonzero(fitting & ~allowed)):
            sample = recent.take(rows)
            wanted = Filter(_since(sample), kind=kind, severity="low", statuses=EVERY_STATUS)
            allowed[rows] = within(sample, incidents.find(db, wanted, _MOST))
    return allowed


def unlike(db: sqlite3.Connection, stored: Stored) -> Flows:
    """What a signature for this incident must not match. Dismissed flows count as NORMAL."""
    false_alarms = incidents.find(db, Filter(severity="low", statuses=("dismissed",)), _MOST)
    others = [s for s in false_alarms if s.number != stored.number and not is_case(s.incident)]
    parts = [flows.of_incident(db, other.number) for other in others]
    for part in parts:
        part.columns["judged"] = np.full(len(part), NORMAL)
    return joined([unsuspected(db, [stored]), *parts])


def joined(parts: Sequence[Flows]) -> Flows:
    """One batch, without the names of targets."""
    names = {name for part in parts for name in part.columns} - {"name", "domain"}
    held = [part for part in parts if len(part)] or parts[:1]
    return Flows({name: np.concatenate([part[name] for part in held]) for name in names})


def _alarms(db: sqlite3.Connection, recent: Flows) -> list[Stored]:
    return incidents.find(db, Filter(_since(recent), statuses=("open", "withdrawn")), _MOST)


def _confirmed(db: sqlite3.Connection, recent: Flows) -> list[Stored]:
    return incidents.find(db, Filter(_since(recent), severity="low", statuses=("confirmed",)))


def _since(recent: Flows) -> float:
    return recent["start"].min() / 1e9 - _LEAD_SECONDS if len(recent) else np.inf


def within(sample: Flows, found: Iterable[Stored]) -> np.ndarray:
    """Which records have the hosts and the time of one of the incidents.

    A case is passed over: its members say more exactly which flows are meant.
    """
    inside = np.zeros(len(sample), bool)
    for stored in found:
        if not is_case(stored.incident):
            inside[_rows_of(sample, stored.incident)] = True
    return inside


def _rows_of(sample: Flows, incident: Incident) -> np.ndarray:
    first = (incident.first_seen.timestamp() - _LEAD_SECONDS) * 1e9
    last = (incident.last_seen.timestamp() + _LEAD_SECONDS) * 1e9
    rows = np.flatnonzero((sample["end"] >= int(first)) & (sample["start"] <= int(last)))
    extent = Extent.of(incident)
    if extent.all_ports:
        rows = rows[np.isin(sample["dst_port"][rows], extent.ports)]
    if extent.all_targets:
        rows = rows[_among(sample["dst"][rows], extent.targets)]
    listed = _among(sample["src"][rows], extent.sources)
    if extent.all_sources:
        return rows[listed]
    # The rest of a crowd cannot be told from its victim's clients, but for what the jurors thought.
    sources, codes = sample["src"][rows], sample["judged"][rows]
    return rows[listed | (codes != NORMAL) | np.isin(sources, sources[codes == ATTACK])]


def _among(keys: np.ndarray, hosts: Sequence[str]) -> np.ndarray:
    pairs = np.array([halves(ipaddress.ip_address(host)) for host in hosts], np.int64)
    return np.isin(keys, combine(*pairs.reshape(-1, 2).T.copy()))


def lots(sample: Flows) -> np.ndarray:
    """What tells each record's flow from all others, in any sample."""
    return sample.key(FLOW_KEY)


def sampled_lots(
    db: sqlite3.Connection, recent: Flows, also: Sequence[Stored]
) -> list[tuple[str, int]]:
    """Ids and flow hashes of the incidents that may share a flow with `recent`, and of `also`."""
    return db.execute(
        f"SELECT {BARE_ID}, lot FROM incidents JOIN flows ON incident = number"
        f" WHERE kind != ? AND (last_seen >= ? OR number {AMONG})",
        [CASE, _since(recent), json.dumps([stored.number for stored in also])],
    ).fetchall()
