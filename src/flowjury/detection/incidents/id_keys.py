"""What an incident's id is made from, where that differs from the key that groups its flows.

Ids are public, and stay the same from release to release. They rest on a hash of names that is
easily made to collide, so nothing else may.
"""

import ctypes
from collections.abc import Sequence

import numpy as np

from flowjury.core.lru_table import mix
from flowjury.flows.batch import Flows
from flowjury.flows.features.decaying_counters import combine

NAMED_COLUMNS = frozenset({"peer", "domain"})

_WORD = (1 << 64) - 1


def id_key(flows: Flows, row: int, group: Sequence[str]) -> int:
    """The hash of one record's group, as `Flows.key` folds it."""
    key = np.zeros(1, np.int64)
    for column in group:
        value = int(flows[column][row])
        if value and (column == "domain" or (column == "peer" and flows["by_name"][row])):
            value = _short_hash(flows.spell(value).encode())
        key = combine(key, np.array([value]))
    return int(key[0])


def _short_hash(text: bytes) -> int:
    key = 1
    for place, byte in enumerate(text):
        key = (key << 7 & _WORD) ^ key >> 57 ^ byte
        if place % 8 == 7:
            key = mix(ctypes.c_int64(key).value, 0) & _WORD
    return mix(ctypes.c_int64(key).value, len(text))
