"""When flagged flows amount to an alarm. Training counts its false alarms by the same rule."""

import numpy as np

from flowjury.flows.batch import Flows
from flowjury.flows.features.decaying_counters import DecayingCounter, novelty
from flowjury.scoring.manifest import Alarm

WINDOW, GAP, ANOMALY_GAP = 600.0, 3600.0, 6 * 3600.0
_CROWD = 10  # sources in a minute from which flagged flows are grouped by their target
# A model errs now and then, so a few flagged flows are low. These many in the window are an alarm.
_FLOWS, _PACKETS = 5, 200
# The profile objects to a set share of normal flows, so an alarm takes many and far more than that.
_ANOMALIES, _ANOMALY_SHARE = 20, 0.25


def is_crowded(flows: Flows, rows: np.ndarray) -> np.ndarray:
    """Whether each record is grouped by its target and not by its source."""
    return flows["target_sources_1m"][rows] >= np.maximum(flows["source_targets_1m"][rows], _CROWD)


def group_keys(flows: Flows, rows: np.ndarray) -> np.ndarray:
    return np.where(is_crowded(flows, rows), ~flows["dst"][rows], flows["src"][rows])


class Sustained:
    """Fading counts of flagged flows. With `partial_records`, a flow counts as it opens."""

    def __init__(self, partial_records: bool) -> None:
        self._counted = "opens" if partial_records else "closes"
        self._flagged = DecayingCounter([WINDOW, WINDOW], 1 << 16)

    def add(self, flows: Flows, rows: np.ndarray) -> np.ndarray:
        """Count the flagged records at `rows`, and say for each whether it raises an alarm."""
        sent = np.nan_to_num(flows["fwd_packets"][rows])
        weights = np.array([flows[self._counted][rows], sent], np.float64)
        keys = group_keys(flows, rows)
        _, (count, packets) = self._flagged.add(keys, flows["clock"][rows], weights)
        return (count >= _FLOWS - 0.5) | (packets >= _PACKETS)


class Evidence:
    """Fading counts of the flows and packets that experts flagged as one kind of attack."""

    def __init__(self, alarm: Alarm) -> None:
        self._alarm = alarm
        self._seen, self._flagged = (
            DecayingCounter([], 1 << 16),
            DecayingCounter([alarm.window] * 2, 1 << 16),
        )

    def add(self, flows: Flows, rows: np.ndarray) -> np.ndarray:
        """Count the flagged records at `rows`, and say for each whether it raises an alarm."""
        alarm, clock = self._alarm, flows["clock"][rows]
        ages, _ = self._seen.add(flows.key(("flow_id",))[rows], clock, np.empty((0, 0)))
        sent = np.where(np.isinf(ages), flows["all_packets"][rows], flows["new_packets"][rows])
        weights = np.array([novelty(ages, alarm.window), sent])
        _, (count, packets) = self._flagged.add(flows.key(alarm.scope)[rows], clock, weights)
        return (count >= alarm.flows - 0.5) | (packets >= (alarm.packets or np.inf))


class Objections:
    """Fading counts of finished flows, and of those that only the profile objects to."""

    def __init__(self) -> None:
        self._counts = DecayingCounter([WINDOW, WINDOW], 1 << 17)

    def add(
        self, flows: Flows, rows: np.ndarray, far: np.ndarray, flagged: np.ndarray
    ) -> np.ndarray:
        """Count the records at `rows`, and say for each whether an objection raises an alarm.

        far, flagged: for each of them, whether the profile objects, and whether another juror does.
        """
        once = flows["closes"][rows] & ~flagged
        weights = np.array([once & far, once], np.float64)
        _, (odd, total) = self._counts.add(group_keys(flows, rows), flows["clock"][rows], weights)
        return (odd >= _ANOMALIES) & (odd >= _ANOMALY_SHARE * total)
