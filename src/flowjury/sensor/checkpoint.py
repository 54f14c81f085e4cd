"""What a sensor needs in order to go on where it stopped: open incidents, and its profile.

Context is not kept. It fades within minutes or hours anyway, and takes hundreds of megabytes.
"""

import base64
import hashlib
import sqlite3

import numpy as np

from flowjury.detection import handover
from flowjury.detection.anomalies import Anomalies
from flowjury.detection.ledger import Ledger
from flowjury.store import flows as stored_flows
from flowjury.store import open_incidents, state

_GROWING = ("records", "packets", "lost_records", "outcome_end")


def growth(ledger: Ledger) -> np.ndarray:
    """For each row of the ledger, a number that rises whenever its incident changes."""
    return np.sum([ledger.used[name] for name in _GROWING], axis=0)


class OpenIncidents:
    """Writes only the incidents that have changed. Call `saved` once the transaction holds."""

    def __init__(self, db: sqlite3.Connection, ledger: Ledger) -> None:
        incidents = open_incidents.load(db)
        handover.restore(ledger, incidents)
        self._saved = dict.fromkeys((incident.serial for incident in incidents), -1)
        self._saving = self._saved

    def save(self, db: sqlite3.Connection, ledger: Ledger, clock_zero: float) -> None:
        rows = np.flatnonzero((ledger.used["serial"] > 0) & (ledger.used["allowed_by"] == 0))
        serials, grown = ledger.used["serial"][rows].tolist(), growth(ledger)[rows].tolist()
        self._saving = dict(zip(serials, grown, strict=True))
        changed = np.array([self._saved.get(n) != size for n, size in self._saving.items()], bool)
        gone = self._saved.keys() - self._saving.keys()
        open_incidents.save(db, handover.export(ledger, rows[changed], clock_zero), gone)

    def saved(self) -> None:
        self._saved = self._saving


class Lessons:
    """What a profile has learned since its baseline, from traffic and from false alarms."""

    def __init__(self, db: sqlite3.Connection, anomalies: Anomalies) -> None:
        self._anomalies, self._verdict = anomalies, 0
        self.baseline = baseline_of(anomalies)
        kept = state.get(db, "profile", {})
        if kept.get("baseline") == self.baseline:
            weights = np.array(kept["weights"])
            points = np.frombuffer(base64.b64decode(kept["prototypes"]), "<f4")
            anomalies.profile.resume(points.reshape(len(weights), -1).copy(), weights)
            self._verdict = kept["verdict"]

    def save(self, db: sqlite3.Connection) -> None:
        profile = self._anomalies.profile
        kept = {
            "baseline": self.baseline,
            "prototypes": base64.b64encode(profile.prototypes.astype("<f4").tobytes()).decode(),
            "weights": profile.weights.tolist(),
            "verdict": self._verdict,
        }
        state.put(db, "profile", kept)

    def heed_verdicts(self, db: sqlite3.Connection) -> None:
        """Take the flows of newly dismissed anomalies as normal."""
        dismissed = db.execute(
            "SELECT verdicts.number, incident FROM verdicts"
            " JOIN incidents ON incident = incidents.number"
            " WHERE verdicts.number > ? AND NOT attack AND kind = 'anomaly' ORDER BY 1",
            [self._verdict],
        )
        for verdict, incident in dismissed.fetchall():
            self._anomalies.accept(stored_flows.of_incident(db, incident))
            self._verdict = verdict


def baseline_of(anomalies: Anomalies) -> str:
    return hashlib.sha256(anomalies.frozen.prototypes.tobytes()).hexdigest()
