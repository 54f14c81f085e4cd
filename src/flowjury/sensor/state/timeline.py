"""Makes a sensor's runs one: the traffic's clock and the flows' ids go on where they stopped.

So whatever holds a clock or an id is as true after a restart as it was before.
"""

import secrets
import sqlite3
from dataclasses import asdict, dataclass, field

import numpy as np

from flowjury.flows.batch import CONN, Flows
from flowjury.flows.features.decaying_counters import FORGOTTEN
from flowjury.sensor.sources import LiveSource
from flowjury.store import state

# Seconds by which a record may end before those that came earlier.
_LATE_IN_CAPTURES, _LATE_IN_LOGS = 60.0, 1000.0
_ROUNDING = 1e-3  # more than a time of day loses as a float


@dataclass
class Reached:
    """How far judging has come. It is saved with the position in the source."""

    lineage: str = field(default_factory=lambda: secrets.token_hex(8))  # tells stores apart
    source: str = ""
    records: int = 0
    clock: float = 0.0
    zero: float = 0.0  # the time of day at which the clock read 0
    began: float = 0.0  # the times of day of the first and the latest traffic that is remembered
    ended: float = 0.0
    first_id: int = 0  # of this source's flows
    next_id: int = 0


class Timeline:
    """position_key: under which the store keeps the place reached in the source."""

    def __init__(self, db: sqlite3.Connection, source: LiveSource, position_key: str) -> None:
        self.reached = reached = Reached(**state.get(db, "timeline", {}))
        self._is_capture, position = source.is_capture, state.get(db, position_key)
        resumed = bool(position) and reached.source == position_key
        if source.is_capture:
            resumed &= position == source.position()
        if not (resumed and source.is_capture):  # that is metered again, and its ids recur
            reached.first_id = reached.next_id
        reached.source = position_key
        self._may_repeat = bool(source.paths) and not resumed
        self._offset: float | None = None
        self._floor = -np.inf if source.is_capture else reached.clock
        self._latest_start = -np.inf

    def see(self, flows: Flows) -> None:
        """Move the next batch's clocks and ids onto the timeline."""
        reached, starts = self.reached, flows["start_clock"]
        if flows.event == CONN:
            latest = int(starts.argmax())
            zero = float(round(flows["start"][latest] / 1e9 - starts[latest]))
        else:  # an event's clock is that of its end, so the briefest tells best
            zero = float(np.ceil((flows["start"] / 1e9 - starts).max() - _ROUNDING))
        if self._offset is None:
            self._offset = self._join(flows, zero)
        if flows.event == CONN and starts[latest] > self._latest_start:
            # A late row has the clock of the one before.
            self._latest_start, reached.zero = starts[latest], zero - self._offset
        elif self._latest_start == -np.inf:  # no flow has come
            reached.zero = zero - self._offset
        for name in ("clock", "start_clock"):
            flows.columns[name] = np.maximum(flows[name] + self._offset, self._floor)
        ids = flows["flow_id"]  # a log's events have negative ones, which are hashes
        flows.columns["flow_id"] = ids = np.where(ids < 0, ids, ids + reached.first_id)
        reached.records += len(flows)
        reached.next_id = max(reached.next_id, int(ids.max()) + 1)
        # Events end a moment ahead of the records of their flows, which must not look late for it.
        if flows.event == CONN or not self._is_capture or self._latest_start == -np.inf:
            reached.clock = max(reached.clock, float(flows["clock"][-1]))
            reached.ended = float(flows["end"].max() / 1e9)

    def _join(self, flows: Flows, zero: float) -> float:
        """What to add to this run's clock, which read 0 at the time of day `zero`."""
        reached, ends, clock = self.reached, flows["end"] / 1e9, float(flows["clock"][0])
        late = _LATE_IN_CAPTURES if self._is_capture else _LATE_IN_LOGS
        at_once = float(np.ceil(reached.clock - clock))
        offset = zero - reached.zero
        # Where time goes back, a file or a pipe may be giving the same traffic again, which must
        # not count twice. On an interface, or further on in a log, only the clock was put back.
        overlap = reached.ended - np.quantile(ends, 0.1)
        repeats = self._may_repeat and overlap >= min(late, (reached.ended - reached.began) / 2)
        if not reached.records or repeats or offset > at_once + FORGOTTEN:
            reached.began = float(ends.min())
            return at_once + FORGOTTEN if reached.records else 0.0
        put_back = self._is_capture or ends.max() < reached.ended - late
        return max(offset, at_once) if put_back else offset

    def save(self, db: sqlite3.Connection) -> None:
        state.put(db, "timeline", asdict(self.reached))
