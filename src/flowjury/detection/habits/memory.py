"""Answers `habitual`, `first_time` and `times_usual` from a baseline's habits, as they fade.

Only a baseline makes a key habitual, so an intruder cannot earn a habit by keeping at it. Later
traffic keeps a habit alive, and a new key stops being a first time after its probation.
"""

import zlib

import numpy as np

from flowjury.core.lru_table import WAYS
from flowjury.detection.habits.catalog import built_in
from flowjury.detection.habits.sightings import HOUR, SIGHTING, Sightings, shown_in
from flowjury.flows.batch import Flows
from flowjury.scoring.drift.settings import Forgetting
from flowjury.scoring.habits import AGE, SIZE, TIMES, Habits, keys_of

_LEAST_SECONDS = HOUR  # a shorter baseline has seen too little to call anything new
_FAINTEST = 0.25  # of one occasion: a habit whose weight has faded below this is forgotten
_MOST_TIMES = 16
_BEGAN = "(began)"


class Memory:
    def __init__(self, habits: Habits, forgetting: Forgetting | None) -> None:
        self._pace = pace = forgetting or Forgetting(np.inf, np.inf)
        self._watched = habits.events if habits.seconds >= _LEAST_SECONDS else ()
        tables = {name: table for name, table in habits.tables.items() if name in built_in()}
        self._keys = {name: np.sort(keys_of(table)) for name, table in tables.items()}
        # The last row, of zeros, stands for every key that the baseline lacks.
        self._tables = {
            name: np.pad(table[np.argsort(keys_of(table))], [(0, 1), (0, 0)])
            for name, table in tables.items()
        }
        # A checkpoint finds the sightings under these names, so another baseline starts afresh.
        self.edition = zlib.crc32(b"".join(table.tobytes() for table in tables.values()))
        sizes = {name: built_in()[name].most for name in tables} | {_BEGAN: WAYS}
        self._seen = {
            f"{name} {self.edition}": Sightings(size, pace.probation, pace.half_life)
            for name, size in sizes.items()
        }
        self._began = 0.0  # the traffic's clock when the baseline was first used

    def see(self, flows: Flows) -> None:
        """Note a batch that has its directions, before any predicate asks about it."""
        now, began = np.zeros(1, SIGHTING), self._sightings(_BEGAN)
        now["time"], now["lifetime"] = flows["clock"][0], np.inf
        began.add(now)
        self._began = float(began.state["first"][now["row"][0]])
        for name, rows, seen in shown_in(flows):
            if name not in self._tables:
                continue
            learned = self._learned(name, seen["key"])
            seen["lifetime"] = self._lifetimes(learned)
            self._sightings(name).add(seen)
            if (habit := built_in()[name]).size:
                usual = np.maximum(learned[:, SIZE], seen["peak"]).clip(min=habit.least_size)
                column = flows.columns[f"times_usual {name}"] = np.full(len(flows), np.nan)
                is_measured = (learned[:, TIMES] > 0) & (flows.event in self._watched)
                column[rows] = np.where(is_measured, seen["sum"] / usual, np.nan)

    def ask(self, question: str, name: str, key: tuple[str, ...], flows: Flows) -> np.ndarray:
        if question == "times_usual":
            return flows.columns.get(f"times_usual {name}", np.full(len(flows), np.nan))
        if name not in self._tables:
            return np.zeros(len(flows), bool)
        keys, now = flows.key(key), flows["clock"]
        learned, (first, last) = self._learned(name, keys), self._sightings(name).runs(keys)
        lifetimes = self._lifetimes(learned)
        lapsed = now - last > lifetimes
        first = np.where(lapsed, now, np.fmin(first, now))
        known = (learned[:, TIMES] > 0) & (first - self._began + learned[:, AGE] <= lifetimes)
        if question == "habitual":
            return known & (learned[:, TIMES] >= built_in()[name].least_times)
        return ~known & (now - first < self._pace.probation) & (flows.event in self._watched)

    def _sightings(self, name: str) -> Sightings:
        return self._seen[f"{name} {self.edition}"]

    def _learned(self, name: str, keys: np.ndarray) -> np.ndarray:
        first, after = (self._keys[name].searchsorted(keys, side) for side in ("left", "right"))
        return self._tables[name][np.where(after > first, first, -1)]

    def _lifetimes(self, learned: np.ndarray) -> np.ndarray:
        """The seconds for which each key may go unseen."""
        return self._pace.half_life * np.log2(learned[:, TIMES].clip(1, _MOST_TIMES) / _FAINTEST)
