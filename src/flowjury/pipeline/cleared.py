"""Withdraws the stored cases and steps that no longer stand, since members were dismissed."""

import copy
import sqlite3
from collections.abc import Mapping
from dataclasses import replace

from flowjury.detection.incidents.build import id_of
from flowjury.detection.incidents.incident import key_of
from flowjury.pipeline.detector import Detector, Found
from flowjury.store import incidents


def cleared_by_verdicts(detector: Detector) -> dict[str, str | None]:
    """The keys of what only the dismissals keep off the list, each with the id of its successor."""
    if not detector.dismissed:
        return {}
    unaware = copy.copy(detector)
    unaware.dismissed = set()
    standing = {id_of(finding.record): finding for finding in detector.reported()}
    case_of = {n: name for name, case in standing.items() if case.members for n in case.serials}
    cleared = {}
    for finding in unaware.reported():
        name = id_of(finding.record)
        if name not in standing and name not in detector.dismissed:
            successors = (case_of[n] for n in finding.serials if finding.members and n in case_of)
            cleared[key_of(name, detector.sensor)] = next(successors, None)
    return cleared


def withdrawals(db: sqlite3.Connection, cleared: Mapping[str, str | None]) -> list[Found]:
    """The last revisions of those that the store holds."""
    return [
        Found(replace(stored.incident, withdrawn=True, superseded_by=successor), ())
        for key, successor in cleared.items()
        for stored in incidents.where(db, "id = ? AND NOT withdrawn", [key])
    ]
