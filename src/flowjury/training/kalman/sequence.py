"""A table's rows in the order in which a Kalman filter meets them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from flowjury.errors import InputError
from flowjury.flows.features.decaying_counters import combine
from flowjury.readers.datasets.table import Dataset
from flowjury.readers.datasets.times import sources_and_seconds
from flowjury.scoring.kalman import SourceFilter
from flowjury.scoring.manifest import Kalman

ROW_ORDER_LEAKS = (
    "The Kalman filter runs over row order. In a file that is grouped by label, that gives the "
    "labels away."
)


class NoSequence(InputError):
    """The rows do not say who sent them and when."""


@dataclass(frozen=True)
class Sequence:
    frame: pl.DataFrame
    sources: np.ndarray  # hashes
    times: np.ndarray  # seconds

    def __getitem__(self, rows: np.ndarray) -> "Sequence":
        return replace(
            self, frame=self.frame[rows], sources=self.sources[rows], times=self.times[rows]
        )

    def smooth(self, settings: Kalman, threshold: float, scores: np.ndarray) -> np.ndarray:
        """The rows' scores after a filter that has seen nothing before them."""
        return SourceFilter(settings, threshold).smooth(self.sources, self.times, scores)


def in_sequence(table: Dataset, row_order: bool, source: str) -> Sequence:
    """The rows by time. With `row_order` they stay as they are, as if from one source at once."""
    frame = table.frame
    if row_order:
        return Sequence(frame, np.zeros(frame.height, np.int64), np.zeros(frame.height))
    sequence = Sequence(frame, *_sources_and_times(frame, source))
    if table.partial_records:  # a capture's records, already in the order that `detect` meets them
        return sequence
    # A published table may be sorted by label, so rows of the same time must not keep their order.
    rows = np.arange(frame.height)
    ties = rows if table.family == "flows" else np.random.RandomState(0).permutation(rows)
    return sequence[np.lexsort((ties, sequence.times))]


def _sources_and_times(frame: pl.DataFrame, source: str) -> tuple[np.ndarray, np.ndarray]:
    if (found := sources_and_seconds(frame)) is None:
        raise NoSequence(source, "has no source and time for the Kalman filter to follow")
    senders, seconds = found
    if lacking := (senders.is_null() | ~seconds.is_finite().fill_null(False)).sum():
        needs = f"a source in {senders.name} and a time in {seconds.name}"
        needs += " (a number, or a date, year first)"
        raise NoSequence(source, f"the Kalman filter needs {needs}, and {lacking:,} rows lack one")
    return address_hashes(senders), seconds.to_numpy(writable=True)


def address_hashes(addresses: pl.Series) -> np.ndarray:
    """Keys for the kernels' tables. They can be compared only within one column."""
    return combine(np.zeros(len(addresses), np.int64), addresses.rank("dense").to_numpy())
