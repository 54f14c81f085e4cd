"""The addresses of incidents beyond the busiest, which their records list."""

import numpy as np

from flowjury.detection.incidents.finding import SIDES, Side
from flowjury.detection.incidents.records import ADDRESS

CAPACITY = 1 << 20  # over all incidents. Low ones get only the first half.


class Parties:
    def __init__(self) -> None:
        self._held: dict[int, dict[Side, np.ndarray]] = {}
        self._size = 0

    def add(self, met: np.ndarray) -> None:
        """`met` has PARTY records, in the order in which the table met them."""
        places = self._size + np.arange(len(met))
        met = met[places < np.where(met["alarm"], CAPACITY, CAPACITY // 2)]
        self._size += len(met)
        met = met[np.lexsort([met["side"], met["serial"]])]
        _, starts = np.unique(met[["serial", "side"]], return_index=True)
        for part in np.split(met, starts)[1:]:
            held, side = self._held.setdefault(int(part["serial"][0]), {}), SIDES[part["side"][0]]
            addresses = part[["high", "low"]].astype(ADDRESS)
            held[side] = np.concatenate([held.get(side, addresses[:0]), addresses])

    def of(self, serial: int) -> dict[Side, np.ndarray]:
        return dict(self._held.get(serial, ()))

    def release(self, serials: list[int]) -> None:
        for serial in serials:
            self._size -= sum(map(len, self._held.pop(serial, {}).values()))
