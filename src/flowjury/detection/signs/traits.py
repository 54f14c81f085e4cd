"""One bit for each trait, for each key, in a table of fixed size.

Bits are only ever set, so the order in which batches of different tables come does not matter.
"""

import numpy as np

from flowjury.core.hugepages import zeroed_table
from flowjury.core.lru_table import FOUND, claim, find
from flowjury.flows.features.decaying_counters import FORGOTTEN, Keyed, Table, combine
from flowjury.kernel import kernel

MAX_KEYS = 1 << 20
BITS = 63  # in one word. A key takes a row for each word in which it has any

_ROW = np.dtype([("bits", "i8")])


class Traits(Keyed):
    """
    >>> traits, keys = Traits(), np.array([7, 7, 9])
    >>> traits.add(keys[:2], np.zeros(2), np.array([1, 4]))
    >>> print(traits.of(keys))
    [5 5 0]
    """

    def __init__(self) -> None:
        super().__init__(MAX_KEYS)
        self._state = zeroed_table(MAX_KEYS, _ROW)

    def add(self, keys: np.ndarray, times: np.ndarray, bits: np.ndarray, word: int = 0) -> None:
        _set(
            self._slots,
            self._state,
            keys=combine(keys, np.full(len(keys), word)),
            times=times,
            bits=bits,
        )

    def of(self, keys: np.ndarray, word: int = 0) -> np.ndarray:
        bits = np.zeros(len(keys), np.int64)
        _get(self._slots, self._state, keys=combine(keys, np.full(len(keys), word)), bits=bits)
        return bits

    def table(self) -> Table:
        return Table(self._slots, self._state, FORGOTTEN)


@kernel
def _set(
    slots: np.ndarray, state: np.ndarray, keys: np.ndarray, times: np.ndarray, bits: np.ndarray
) -> None:
    for number in range(len(keys)):
        row, status = claim(slots, keys[number], times[number])
        state[row].bits = bits[number] | (state[row].bits if status == FOUND else 0)


@kernel
def _get(slots: np.ndarray, state: np.ndarray, keys: np.ndarray, bits: np.ndarray) -> None:
    for number in range(len(keys)):
        row = find(slots, keys[number])
        if row >= 0:
            bits[number] = state[row].bits
