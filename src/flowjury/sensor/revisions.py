"""Decides when an incident that is still growing is worth a new revision, and when it is over.

A new incident, or a graver one, is due at once. Other changes wait: five seconds at first, then
twice as long each time, up to a quarter of an hour. An incident that others have absorbed or
explained is withdrawn by a last revision, so that those which remain are what `detect` would list.
"""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from flowjury.detection.ballot import SEVERITIES
from flowjury.detection.evidence import Entry
from flowjury.detection.findings import id_of
from flowjury.detection.severity import grade
from flowjury.pipeline.detector import Detector, Found

FIRST_WAIT, LONGEST_WAIT = 5.0, 900.0

_EXPLAINED = 20  # in one round
_LAST_FLOWS = 600.0  # seconds after an incident's gap, by which its flows have closed
_FOLDED_SECONDS = 86400  # a crowd or a family of anomalies may gain members for ever, so it is cut


@dataclass(frozen=True)
class _Told:
    found: Found
    record: bytes
    wait: float
    time: float


class Revisions:
    """Each round is `due`, and then `told` once the store holds the result."""

    def __init__(self) -> None:
        self._told: dict[str, _Told] = {}
        self._entries: dict[str, Entry] = {}

    def due(self, detector: Detector, now: float, everything: bool, cut: float) -> list[Found]:
        """cut: the traffic's time if `retire` is to follow, so that what it cuts is told first."""
        self._entries = {id_of(entry.record): entry for entry in detector.reported()}
        ripe = []
        for name, entry in self._entries.items():
            last_call = everything or _is_cut_off(entry, detector, cut)
            if self._is_due(self._told.get(name), entry, detector, np.inf if last_call else now):
                ripe.append(entry)
        held = set(detector.ledger.used["serial"].tolist())
        absorbed = [
            Found(replace(told.found.incident, withdrawn=True), ())
            for name, told in self._told.items()
            if name not in self._entries and held.intersection(told.found.serials)
        ]
        return detector.worded(ripe, _EXPLAINED) + absorbed

    def _is_due(self, told: _Told | None, entry: Entry, detector: Detector, now: float) -> bool:
        if told is None:
            return True
        if told.record == _figures(entry):
            return False
        rules = detector.ledger.rules
        severity, _ = grade(entry.record, rules[entry.record["rule"]], rules)
        graver = SEVERITIES.index(severity) > SEVERITIES.index(told.found.incident.severity)
        return graver or not told.time <= now < told.time + told.wait

    def told(self, due: list[Found], now: float) -> None:
        self._told = {name: told for name, told in self._told.items() if name in self._entries}
        for found in due:
            if entry := self._entries.get(name := found.incident.id):
                wait = 2 * self._told[name].wait if name in self._told else FIRST_WAIT
                self._told[name] = _Told(found, _figures(entry), min(wait, LONGEST_WAIT), now)

    def retire(self, detector: Detector, clock: float, time: float) -> None:
        """Right after `told`, free the ledger of incidents that are over and told in full."""
        ledger = detector.ledger
        rows = np.flatnonzero(ledger.used["serial"])
        serials, rules = ledger.used["serial"][rows], ledger.used["rule"][rows]
        gaps = np.array([rule.gap for rule in ledger.rules])[rules] + _LAST_FLOWS
        over = set(serials[clock - ledger.used["last_trigger"][rows] > gaps].tolist())
        for name, entry in self._entries.items():
            ended = _is_cut_off(entry, detector, time) or over.issuperset(entry.serials)
            if ended and self._told[name].record == _figures(entry):
                over.update(entry.serials)
                del self._told[name]
            else:
                over.difference_update(entry.serials)
        ledger.release(rows[np.isin(serials, list(over))])
        if over:  # what was left out as a repeat of those must not now take their place
            repeats = [
                e.serials for e in detector.reported() if id_of(e.record) not in self._entries
            ]
            ledger.release(rows[np.isin(serials, list(itertools.chain(*repeats)))])


def _is_cut_off(entry: Entry, detector: Detector, time: float) -> bool:
    if time - entry.record["first_seen"] / 1e9 <= _FOLDED_SECONDS:
        return False
    return len(entry.serials) > 1 or detector.ledger.rules[entry.record["rule"]].juror == "profile"


def _figures(entry: Entry) -> bytes:
    return entry.record.tobytes()
