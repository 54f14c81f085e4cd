"""What the store keeps for a sensor to go on where it stopped: open incidents, and its profile."""

import base64
import hashlib
import sqlite3

import numpy as np

from flowjury.detection.incidents import snapshot
from flowjury.detection.incidents.table import IncidentTable
from flowjury.detection.models.anomalies import Anomalies
from flowjury.scoring.drift.adaptive_profile import MAX_PROTOTYPES
from flowjury.scoring.nearest import distances
from flowjury.store import flows as stored_flows
from flowjury.store import open_incidents, state

_GROWING = ("records", "packets", "lost_records", "outcome_end")
_MOST_FALSE_ALARMS = 500  # the latest


def growth(table: IncidentTable) -> np.ndarray:
    """For each row of the table, a number that rises whenever its incident changes."""
    return np.sum([table.used[name] for name in _GROWING], axis=0)


class OpenIncidents:
    """Writes only the incidents that have changed. Call `saved` once the transaction holds."""

    def __init__(self, db: sqlite3.Connection, table: IncidentTable) -> None:
        incidents = open_incidents.load(db)
        snapshot.restore(table, incidents)
        self._saved = dict.fromkeys((incident.serial for incident in incidents), -1)
        self._saving = self._saved

    def save(self, db: sqlite3.Connection, table: IncidentTable, clock_zero: float) -> None:
        rows = np.flatnonzero((table.used["serial"] > 0) & (table.used["allowed_by"] == 0))
        serials, grown = table.used["serial"][rows].tolist(), growth(table)[rows].tolist()
        self._saving = dict(zip(serials, grown, strict=True))
        changed = np.array([self._saved.get(n) != size for n, size in self._saving.items()], bool)
        gone = self._saved.keys() - self._saving.keys()
        open_incidents.save(db, snapshot.export(table, rows[changed], clock_zero), gone)

    def saved(self) -> None:
        self._saved = self._saving


class ProfileState:
    """What a profile has learned from traffic since its baseline, and the false alarms."""

    def __init__(self, db: sqlite3.Connection, anomalies: Anomalies) -> None:
        self._anomalies = anomalies
        self._false_alarms: dict[tuple[int, int], np.ndarray] = {}  # by verdict and incident
        self.baseline = baseline_of(anomalies)
        kept = state.get(db, "profile", {})
        if kept.get("baseline") == self.baseline:
            weights = np.array(kept["weights"])
            points = np.frombuffer(base64.b64decode(kept["prototypes"]), "<f4")
            points, frozen = points.reshape(len(weights), -1).copy(), anomalies.frozen
            if kept.get("verdict"):  # 0.1.0 kept false alarms among the prototypes
                usual = distances(points, frozen.prototypes, 1) <= frozen.threshold
                points, weights = points[usual], weights[usual]
            if len(points) >= frozen.k:
                anomalies.profile.resume(points, weights)

    def save(self, db: sqlite3.Connection) -> None:
        profile = self._anomalies.profile
        kept = {
            "baseline": self.baseline,
            "prototypes": base64.b64encode(profile.prototypes.astype("<f4").tobytes()).decode(),
            "weights": profile.weights.tolist(),
        }
        state.put(db, "profile", kept)

    def apply_verdicts(self, db: sqlite3.Connection) -> None:
        """Excuse the flows of just those anomalies that stand dismissed, and are not allowed."""
        rows = db.execute(
            "SELECT verdicts.number, incident FROM verdicts"
            " CROSS JOIN incidents ON incident = incidents.number"
            " WHERE NOT attack AND kind = ? AND hidden_by IS NULL ORDER BY 1 DESC LIMIT ?",
            [self._anomalies.rules[0].kind, _MOST_FALSE_ALARMS],
        )
        dismissed, known = list(map(tuple, rows)), self._false_alarms
        if dismissed != list(known):
            self._false_alarms = {
                key: known[key] if key in known else self._points(db, key[1]) for key in dismissed
            }
            parts = [self._anomalies.frozen.prototypes[:0], *self._false_alarms.values()]
            self._anomalies.profile.excuse(np.concatenate(parts)[:MAX_PROTOTYPES])

    def _points(self, db: sqlite3.Connection, incident: int) -> np.ndarray:
        return self._anomalies.points(stored_flows.of_incident(db, incident))


def baseline_of(anomalies: Anomalies) -> str:
    return hashlib.sha256(anomalies.frozen.prototypes.tobytes()).hexdigest()
