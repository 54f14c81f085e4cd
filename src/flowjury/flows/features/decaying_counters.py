"""Fading sums for each key, in a table of fixed size.

A weight added `t` seconds ago counts as `exp(-t / window)`. At a steady rate that equals a count
over a sliding window, and it needs one number for each key and no list of events.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flowjury.core.hugepages import zeroed_table
from flowjury.core.lru_table import EVICTED, FOUND, claim, first_slot, mix, new_slots
from flowjury.kernel import kernel, prefetch, prefetch_record

FORGOTTEN = 8 * 86400.0  # seconds after which no table remembers anything that matters
NEGLIGIBLE = 8  # windows after which a sum is too small to outlive a restart

_LOOKAHEAD = 16
_FADED = 40.0  # windows after which nothing is left


class Table(NamedTuple):
    """The arrays of a hash table. A slot that was not used for `memory` seconds may be dropped."""

    slots: np.ndarray
    rows: np.ndarray | None  # with named fields
    memory: float


class Keyed:
    """Rows for the keys that were seen most recently."""

    def __init__(self, capacity: int) -> None:
        self.evicted = 0
        self._slots = new_slots(capacity)

    def rows(self, keys: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each key's row, and whether the row is new to it."""
        rows, fresh = np.empty(len(keys), np.int64), np.empty(len(keys), np.bool_)
        self.evicted += _claim_all(self._slots, keys, times=times, rows=rows, fresh=fresh)
        return rows, fresh

    def table(self) -> Table:
        return Table(self._slots, None, FORGOTTEN)


class DecayingCounter(Keyed):
    """One sum for each of `windows`, for each key.

    >>> counter = DecayingCounter([60], 8)
    >>> ages, sums = counter.add(np.array([7, 7]), np.array([0.0, 60.0]), np.ones((1, 2)))
    >>> print(ages, sums.round(2))
    [inf 60.] [[1.   1.37]]
    """

    def __init__(self, windows: Sequence[float], capacity: int) -> None:
        super().__init__(capacity)
        self._rates = 1 / np.array(windows, np.float64)
        # A row has the latest time, then the sums.
        self._state = zeroed_table(capacity, (np.float64, (1 + len(windows),)))

    def add(
        self, keys: np.ndarray, times: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Add events in time order, with one row of weights for each window.

        Returns the seconds since each key's previous event, and the sums just after each event.
        """
        rows, fresh = self.rows(keys, times)
        ages, sums = np.empty(len(keys)), np.empty(weights.shape, np.float32)
        events = {"rows": rows, "fresh": fresh, "times": times, "weights": weights}
        _add(self._state, self._rates, **events, ages=ages, sums=sums)
        return ages, sums

    def table(self, names: Sequence[str] = ()) -> Table:
        """`names` are those of the sums."""
        names = names or [f"{n} fading at {rate:g}" for n, rate in enumerate(self._rates)]
        rows = self._state.view([(name, "f8") for name in ("latest", *names)])[:, 0]
        memory = NEGLIGIBLE / self._rates.min() if names else FORGOTTEN
        return Table(self._slots, rows, memory)


def novelty(ages: np.ndarray, window: float) -> np.ndarray:
    """The weights that make a sum count distinct things: each tops its own share back up to 1."""
    return -np.expm1(np.maximum(ages / -window, -_FADED))


def combine(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Hash one more column into keys."""
    combined = np.empty(len(keys), np.int64)
    _combine(keys, np.ascontiguousarray(values, np.int64), combined)
    return combined


@kernel
def _combine(keys: np.ndarray, values: np.ndarray, combined: np.ndarray) -> None:
    for number in range(len(keys)):
        combined[number] = mix(keys[number] ^ 0x5851F42D4C957F2D, values[number])


@kernel
def _claim_all(
    slots: np.ndarray, keys: np.ndarray, times: np.ndarray, rows: np.ndarray, fresh: np.ndarray
) -> int:
    evicted = 0
    for number in range(len(keys)):
        if number + 2 * _LOOKAHEAD < len(keys):
            prefetch(slots, first_slot(slots, keys[number + 2 * _LOOKAHEAD]), 0)
        rows[number], status = claim(slots, keys[number], times[number])
        fresh[number] = status != FOUND
        evicted += status == EVICTED
    return evicted


@kernel
def _add(
    state: np.ndarray,
    rates: np.ndarray,
    rows: np.ndarray,
    fresh: np.ndarray,
    times: np.ndarray,
    weights: np.ndarray,
    ages: np.ndarray,
    sums: np.ndarray,
) -> None:
    for number in range(len(rows)):
        if number + _LOOKAHEAD < len(rows):
            prefetch_record(state, rows[number + _LOOKAHEAD])
        row, now = rows[number], times[number]
        age = np.inf if fresh[number] else max(now - state[row, 0], 0.0)
        state[row, 0], ages[number] = now, age
        rate = kept = 0.0
        for column in range(len(rates)):
            if rates[column] != rate:
                rate = rates[column]
                kept = math.exp(-age * rate) if age * rate < _FADED else 0.0
            total = state[row, column + 1] * kept + weights[column, number]
            state[row, column + 1] = sums[column, number] = total if total > 1e-20 else 0.0
