"""Rows of traffic in time: how long they last, and how many alarms some of them would raise.

The counters, keys and gaps are the jurors' own. The incident table is not run: a search for
thresholds counts alarms hundreds of times, and a table's rows lack most of a flow record.
"""

import numpy as np
import polars as pl

from flowjury.detection.models.thresholds import (
    ANOMALY_GAP,
    GAP,
    anomaly_counter,
    default_counter,
    group_keys,
)
from flowjury.flows.batch import Flows
from flowjury.readers.datasets.table import Dataset
from flowjury.readers.text.times import SECOND
from flowjury.training.kalman.sequence import address_hashes

DAY = 86_400.0

_COUNTS = ("fwd_packets", "source_targets_1m", "target_sources_1m")
_IDENTITY = ("flow_id", "record", "start", "end", "src", "dst")


def has_timeline(table: Dataset) -> bool:
    if table.family != "flows" or not {*_IDENTITY, *_COUNTS} <= set(table.frame.columns):
        return False
    return not any(table.frame[name].has_nulls() for name in _IDENTITY)


class AlarmTimeline:
    """days: how long the rows last. A silence, as between files, counts for an hour at most."""

    def __init__(self, rows: pl.DataFrame, partial_records: bool) -> None:
        self._partial_records = partial_records
        times = rows["end" if partial_records else "start"].dt.epoch("ns").to_numpy()
        self._order = np.argsort(times, kind="stable")
        rows, clock = rows[self._order], (times[self._order] - times.min()) / SECOND
        self.days = float(np.diff(clock).clip(max=GAP).sum() / DAY)
        marks = rows.select(
            opens=pl.struct("flow_id", "start").is_first_distinct(),
            closes=pl.col("record") == "close" if partial_records else pl.repeat(True, pl.len()),
        )
        columns = {mark.name: mark.to_numpy(writable=True) for mark in marks}
        columns |= {name: rows[name].cast(pl.Float64).to_numpy() for name in _COUNTS}
        columns |= {end: address_hashes(rows[end]) for end in ("src", "dst")}
        self._flows = Flows({"clock": clock, **columns})

    def alarms(self, classified: np.ndarray, far: np.ndarray) -> int:
        """The alarms that follow if the classifiers flag some rows, and the profile some."""
        classified, far = classified[self._order], far[self._order]
        return self._by_classifiers(classified, far) + self._by_profile(classified, far)

    def _by_classifiers(self, classified: np.ndarray, far: np.ndarray) -> int:
        """An incident that is not sustained is still an alarm if the profile agrees."""
        if not len(rows := np.flatnonzero(classified)):
            return 0
        incident, closes = self._incidents(rows, GAP), self._flows["closes"][rows]
        sustained = np.bincount(
            incident, default_counter(self._partial_records).add(self._flows, rows)
        )
        agreed = 2 * np.bincount(incident, far[rows] & closes) > np.bincount(incident, closes)
        return int(np.count_nonzero((sustained > 0) | agreed))

    def _by_profile(self, classified: np.ndarray, far: np.ndarray) -> int:
        if not len(rows := np.flatnonzero(far & ~classified)):
            return 0
        sustained = anomaly_counter().add(
            self._flows, np.arange(len(far)), flagged=far, taken=classified
        )
        return len(np.unique(self._incidents(rows, ANOMALY_GAP)[sustained[rows]]))

    def _incidents(self, rows: np.ndarray, gap: float) -> np.ndarray:
        """The number of each row's incident."""
        keys = group_keys(self._flows, rows)
        order = np.argsort(keys, kind="stable")
        keys, clock = keys[order], self._flows["clock"][rows[order]]
        begins = np.r_[False, (keys[1:] != keys[:-1]) | (np.diff(clock) > gap)]
        return begins.cumsum()[np.argsort(order)]
