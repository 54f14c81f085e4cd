"""Decides when an incident that is still growing is worth a new revision, and when it is over.

A new incident, a graver one, and a change in what a case holds are due at once. Other changes wait:
five seconds at first, then twice as long each time, up to a quarter of an hour. An incident that
others have absorbed or explained, or a case that no longer stands, is withdrawn by a last revision,
so that those which remain are what `detect` would list.
"""

from dataclasses import dataclass, replace

import numpy as np

from flowjury.detection.incidents.build import id_of
from flowjury.detection.incidents.finding import Finding
from flowjury.detection.juror import SEVERITIES
from flowjury.detection.kinds import kind_of
from flowjury.flows.batch import CONN
from flowjury.pipeline.detector import Detector, Found

FIRST_WAIT, LONGEST_WAIT = 5.0, 900.0

_OVER_FLOWS = ("signatures", CONN)
_EXPLAINED = 20  # in one round
_LAST_FLOWS = 600.0  # seconds after an incident's gap, by which its flows have closed
_FOLDED_SECONDS = 86400  # a crowd or a family of anomalies may gain members for ever, so it is cut


@dataclass(frozen=True)
class _Told:
    found: Found
    figures: tuple
    wait: float
    time: float


class Revisions:
    """Each round is `due`, and then `told` once the store holds the result."""

    def __init__(self) -> None:
        self._told: dict[str, _Told] = {}
        self._findings: dict[str, Finding] = {}
        self._allowed: list[Finding] = []
        self._noticed: dict[str, float] = {}  # when, for findings that wait for their flows

    def due(self, detector: Detector, now: float, everything: bool, cut: float) -> list[Found]:
        """cut: the traffic's time if `retire` is to follow, so that what it cuts is told first."""
        findings = detector.correlated()
        self._findings = {id_of(f.record): f for f in findings if not f.is_allowed}
        self._allowed = [finding for finding in findings if finding.is_allowed]
        # Events come a little before their flows' records. Where a signature over flows may find
        # the same thing, it gets time to, so that no alarm is raised only to be withdrawn.
        of_flows = {r.kind for r in detector.table.rules if (r.juror, r.event) == _OVER_FLOWS}
        self._noticed = {
            name: self._noticed.get(name, now)
            for name, f in self._findings.items()
            if f.rule.event != CONN and f.rule.kind in of_flows and name not in self._told
        }
        ripe = []
        for name, finding in self._findings.items():
            last_call = everything or _is_cut_off(finding, cut)
            if (
                name in self._noticed
                and 0 <= now - self._noticed[name] < FIRST_WAIT
                and not last_call
            ):
                continue
            if _is_due(self._told.get(name), finding, np.inf if last_call else now):
                ripe.append(finding)
        return detector.worded(ripe, _EXPLAINED) + self._withdrawals(findings, detector.dismissed)

    def _withdrawals(self, findings: list[Finding], dismissed: set[str]) -> list[Found]:
        gone = [told.found for name, told in self._told.items() if name not in self._findings]
        # A case has its members' serials too, so it is their head only if they have no other.
        heads = {n: head for head in reversed(findings) for n in _serials(head)} if gone else {}
        cases = {n: head for head in findings if head.members for n in head.serials}
        withdrawals = []
        for incident, serials in gone:
            holders = cases if incident.members else heads
            head = next((holders[serial] for serial in serials if serial in holders), None)
            if head or ((incident.signs or incident.members) and incident.id not in dismissed):
                successor = id_of(head.record) if head and not head.is_allowed else None
                last = replace(incident, withdrawn=True, superseded_by=successor)
                withdrawals.append(Found(last, ()))
        return withdrawals

    def told(self, due: list[Found], now: float) -> None:
        self._told = {name: told for name, told in self._told.items() if name in self._findings}
        for found in due:
            if finding := self._findings.get(name := found.incident.id):
                wait = 2 * self._told[name].wait if name in self._told else FIRST_WAIT
                self._told[name] = _Told(found, _figures(finding), min(wait, LONGEST_WAIT), now)

    def retire(self, detector: Detector, clock: float, time: float) -> None:
        """Right after `told`, free the table of incidents that are over and told in full.

        What is folded under a finding goes with it, or it would take that one's place. The members
        of a case stay as long as it does, and so does a case that another rests on. The signs that
        an attack explains go with it, or they would make a case.
        """
        table = detector.table
        rows = np.flatnonzero(table.used["serial"])
        serials, rules = table.used["serial"][rows], table.used["rule"][rows]
        gaps = np.array([rule.gap for rule in table.rules])[rules] + _LAST_FLOWS
        over = set(serials[clock - table.used["last_trigger"][rows] > gaps].tolist())
        findings = sorted([*self._findings.values(), *self._allowed], key=lambda f: not f.members)
        reached = {
            host
            for case in findings
            for member in case.members
            if kind_of(member.rule.kind).spreads and not _is_closed(case, over, time)
            for host in member.hosts["target"] - case.hosts["source"]
        }
        retired = []
        for finding in findings:
            name = id_of(finding.record)
            ended = _is_cut_off(finding, time) or over.issuperset(finding.serials)
            if finding.members:
                ended = _is_closed(finding, over, time) and reached.isdisjoint(
                    finding.hosts["source"]
                )
            elif finding.case:
                ended = finding.case not in self._told
            told = self._told.get(name)
            if ended and (finding.is_allowed or (told and told.figures == _figures(finding))):
                over.update(_serials(finding))
                self._told.pop(name, None)
                retired.append(finding)
            else:
                over.difference_update(_serials(finding))
        if detector.casebook:
            over.update(
                table.used["serial"][detector.casebook.explained_by(table, retired)].tolist()
            )
        table.release(rows[np.isin(serials, list(over))])


def _is_closed(case: Finding, over: set[int], time: float) -> bool:
    return over.issuperset(case.serials) and time - case.record["last_seen"] / 1e9 > case.rule.gap


def _is_due(told: _Told | None, finding: Finding, now: float) -> bool:
    if told is None:
        return True
    if told.figures == _figures(finding):
        return False
    before, members = told.found.incident, {id_of(member.record) for member in finding.members}
    graver = finding.severity > SEVERITIES.index(before.severity)
    regrouped = finding.case != before.case or members != set(before.members)
    return graver or regrouped or not told.time <= now < told.time + told.wait


def _is_cut_off(finding: Finding, time: float) -> bool:
    is_young = time - finding.record["first_seen"] / 1e9 <= _FOLDED_SECONDS
    if is_young or finding.members or finding.case:
        return False
    return len(finding.serials) > 1 or finding.rule.juror == "profile"


def _serials(finding: Finding) -> list[int]:
    return [serial for each in finding.with_folded() for serial in each.serials]


def _figures(finding: Finding) -> tuple:
    folded = [int(other.record["flows"]) for other in finding.folded]
    signs = [sign.name for sign in finding.signs]
    members = [id_of(member.record) for member in finding.members]
    return finding.record.tobytes(), finding.severity, folded, finding.case, signs, members
