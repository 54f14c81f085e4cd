"""When flagged flows amount to an alarm. Training counts its false alarms by the same rule."""

from typing import Literal

import numpy as np

from flowjury.flows.batch import Flows
from flowjury.flows.features.decaying_counters import DecayingCounter, novelty
from flowjury.scoring.manifest import Alarm

GAP, ANOMALY_GAP = 3600.0, 6 * 3600.0  # seconds without a flagged flow that end an incident
# For a model that has no alarms of its own. It errs now and then, so a few flagged flows are low.
DEFAULT_ALARM = Alarm(scope=("src",), window=600, flows=5, packets=200)
# The profile objects to a set share of normal flows, so an alarm takes many and far more than that.
ANOMALY_ALARM, ANOMALY_SHARE = Alarm(scope=("src",), window=600, flows=20), 0.25

_CROWD = 10  # sources in a minute from which flagged flows are grouped by their target
_KEYS = 1 << 16


def is_crowded(flows: Flows, rows: np.ndarray) -> np.ndarray:
    """Whether each record is grouped by its target and not by its source."""
    return flows["target_sources_1m"][rows] >= np.maximum(flows["source_targets_1m"][rows], _CROWD)


def group_keys(flows: Flows, rows: np.ndarray) -> np.ndarray:
    return np.where(is_crowded(flows, rows), ~flows["dst"][rows], flows["src"][rows])


class AlarmCounter:
    """Fading counts of flagged flows and their packets, held against an alarm.

    counted: the record at which a flow counts, for its source or its crowded target. Without it,
        a flow counts for the alarm's scope, once in a window whichever of its records are flagged.
    share: of all the flows that are counted, how many must be flagged as well.
    """

    def __init__(
        self, alarm: Alarm, counted: Literal["opens", "closes"] | None = None, share: float = 0.0
    ) -> None:
        self.alarm, self._counted, self._share = alarm, counted, share
        # A sensor saves these tables under the names of the attributes that lead to them.
        self._seen = None if counted else DecayingCounter([], _KEYS)
        self._flagged = DecayingCounter([alarm.window] * 2, 2 * _KEYS if share else _KEYS)

    def add(
        self,
        flows: Flows,
        rows: np.ndarray,
        flagged: np.ndarray | bool = True,
        taken: np.ndarray | bool = False,
    ) -> np.ndarray:
        """Count the records at `rows`, and say for each whether the alarm is reached.

        With a share, `rows` has all records, of which some are `flagged` and some are left out as
        `taken` by another juror.
        """
        alarm, clock = self.alarm, flows["clock"][rows]
        if self._seen:
            keys = flows.key(alarm.scope)[rows]
            ages, _ = self._seen.add(flows.key(("flow_id",))[rows], clock, np.empty((0, 0)))
            new = novelty(ages, alarm.window)
            sent = np.where(np.isinf(ages), flows["all_packets"][rows], flows["new_packets"][rows])
        else:
            keys = group_keys(flows, rows)
            new = flows[str(self._counted)][rows] & np.logical_not(taken)
            sent = np.nan_to_num(flows["fwd_packets"][rows])
        if self._share:
            _, (count, total) = self._flagged.add(keys, clock, np.array([new & flagged, new], "f8"))
            return (count >= alarm.flows) & (count >= self._share * total)
        _, (count, packets) = self._flagged.add(keys, clock, np.array([new, sent], "f8"))
        # The earlier of n flows have faded a little, so their sum never quite reaches n.
        return (count >= alarm.flows - 0.5) | (packets >= (alarm.packets or np.inf))


def default_counter(partial_records: bool) -> AlarmCounter:
    return AlarmCounter(DEFAULT_ALARM, "opens" if partial_records else "closes")


def anomaly_counter() -> AlarmCounter:
    return AlarmCounter(ANOMALY_ALARM, "closes", ANOMALY_SHARE)
