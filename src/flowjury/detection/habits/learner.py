"""Learns habits from judged traffic, for `flowjury baseline` and for the sensor."""

import base64
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from flowjury.detection.cases.leads import hashes
from flowjury.detection.habits.catalog import built_in
from flowjury.detection.habits.sightings import HOUR, ROW, Sightings, shown_in
from flowjury.detection.incidents.finding import SIDES, Finding, Side
from flowjury.detection.incidents.records import ADDRESS
from flowjury.detection.juror import LOW
from flowjury.flows.batch import Flows
from flowjury.scoring.habits import Habits, table_of

STATE_KEY = "habits"  # under which a store keeps `saved`

_ENDS = (("host", "party"), ("party", "host"))


def _hosts(finding: Finding, side: Side) -> np.ndarray:
    return hashes(np.frombuffer(b"".join(finding.hosts[side]), ADDRESS))


class HabitLearner:
    """saved: what an earlier one had learned.

    events: the tables that were watched. For a capture, add those that nobody spoke.
    """

    def __init__(self, saved: dict[str, Any] | None = None) -> None:
        saved = saved or {"seconds": 0.0, "events": [], "rows": {}}
        self.events: set[str] = set(saved["events"])
        self._seconds: float = saved["seconds"]
        self._zero: float | None = None  # the traffic's clock when `_seconds` was 0
        self._seen = {name: Sightings(habit.most) for name, habit in built_in().items()}
        for name in self._seen.keys() & saved["rows"].keys():
            rows = np.frombuffer(zlib.decompress(base64.b64decode(saved["rows"][name])), ROW)
            places, _ = self._seen[name].rows(rows["key"].copy(), rows["last"].copy())
            self._seen[name].state[places] = rows

    def see(self, flows: Flows, attack: np.ndarray) -> None:
        """A batch that has its directions. `attack`: the records that belong to an alarm."""
        if self._zero is None:
            self._zero = float(flows["clock"][0]) - self._seconds
        self._seconds = max(self._seconds, float(flows["clock"][-1]) - self._zero)
        self.events.add(flows.event)
        for name, rows, sightings in shown_in(flows):
            sightings["time"] -= self._zero
            self._seen[name].add(sightings if built_in()[name].role else sightings[~attack[rows]])

    def unlearn(self, findings: Iterable[Finding]) -> None:
        """Take back what passed between the ends of alarms, and the roles of their sources.

        Anomalies stay: without them, each baseline would be narrower than the last.
        """
        alarms = [f for f in findings if f.severity > LOW and f.rule.juror != "profile"]
        if not alarms:
            return
        sources, targets = ([_hosts(alarm, side) for alarm in alarms] for side in SIDES)
        for name, habit in built_in().items():
            state = self._seen[name].state
            for end, other in _ENDS[: 1 if habit.role else 2]:
                rows = np.flatnonzero(np.isin(state[end], np.concatenate(sources)))
                for alarm, accused, victims in zip(alarms, sources, targets, strict=True):
                    own = rows[np.isin(state[end][rows], accused)]
                    if not habit.role:
                        state["times"][own[np.isin(state[other][own], victims)]] = 0
                    elif any(f.rule.kind not in habit.despite for f in alarm.members or [alarm]):
                        state["times"][own] = 0

    def _rows(self) -> dict[str, np.ndarray]:
        return {name: seen.state[seen.state["times"] > 0] for name, seen in self._seen.items()}

    def saved(self) -> dict[str, Any]:
        rows = {
            name: base64.b64encode(zlib.compress(rows.tobytes(), 1)).decode()
            for name, rows in self._rows().items()
        }
        return {"seconds": self._seconds, "events": sorted(self.events), "rows": rows}

    def habits(self, alarms_a_day: float | None) -> Habits:
        tables = {
            name: table_of(
                rows["key"],
                ages=(self._seconds - rows["last"]).clip(min=0),
                # Changes of party come in bursts, and must not make a key last for ever.
                times=rows["times"].clip(max=2 + (rows["last"] - rows["first"]) // HOUR),
                sizes=rows["rising"],
            )
            for name, rows in self._rows().items()
        }
        events = tuple(sorted(self.events))
        return Habits(
            tables=tables, events=events, seconds=self._seconds, alarms_a_day=alarms_a_day
        )
