"""Host names as 64-bit ids, and the name that DNS last gave for each address."""

from typing import NamedTuple

import numpy as np

from flowjury.core.hugepages import zeroed_table
from flowjury.core.lru_table import FOUND, claim, find, mix, new_slots
from flowjury.kernel import kernel
from flowjury.packets.payload.public_suffix import suffix_rules

MAX_NAME = 255
MAX_NAMES = 1 << 16

_A, _Z, _CASE_BIT = b"AZ\x20"
_TEXT = np.dtype([("id", "i8"), ("length", "i8"), ("text", "u1", (MAX_NAME + 1,))])


class NameTable(NamedTuple):
    """Keeps the last 65,536 names and addresses, roughly. Names are untrusted bytes."""

    spelling: np.ndarray  # the name being read, in lower case
    counts: np.ndarray  # of each byte value in it
    rules: np.ndarray  # of the Public Suffix List
    text_slots: np.ndarray
    texts: np.ndarray
    address_slots: np.ndarray
    address_names: np.ndarray

    @classmethod
    def empty(cls) -> "NameTable":
        return cls(
            spelling=np.zeros(MAX_NAME + 1, np.uint8),
            counts=np.zeros(256, np.int64),
            rules=suffix_rules(),
            text_slots=new_slots(MAX_NAMES),
            texts=zeroed_table(MAX_NAMES, _TEXT),
            address_slots=new_slots(MAX_NAMES),
            address_names=zeroed_table(MAX_NAMES, np.int64),
        )

    def text(self, name: int) -> str:
        """The name with this id, or "" if it has been forgotten."""
        spelling = np.empty(MAX_NAME, np.uint8)
        length = _recall(self.text_slots, self.texts, name, spelling)
        return spelling[:length].tobytes().decode("ascii", "backslashreplace")


@kernel
def _recall(slots: np.ndarray, texts: np.ndarray, name: int, spelling: np.ndarray) -> int:
    entry = texts[find(slots, name)]
    length = entry.length
    for at in range(length):
        spelling[at] = entry.text[at]
    return length if entry.id == name else 0  # checked last, as the reading thread runs ahead


@kernel(inline=True)
def lower(byte: int) -> int:
    return byte | _CASE_BIT if _A <= byte <= _Z else byte


@kernel
def name_id(spelling: np.ndarray, start: int, end: int) -> int:
    key = 1
    for at in range(start, end):
        key = (key << 7) ^ (key >> 57 & 0x7F) ^ spelling[at]
        if (at - start) % 8 == 7:
            key = mix(key, 0)
    return mix(key, end - start)


@kernel
def remember(names: NameTable, start: int, end: int, now: float) -> int:
    """Keep a part of the current spelling, and return its id."""
    key = name_id(names.spelling, start, end)
    row, status = claim(names.text_slots, key, now)
    if status != FOUND:
        entry = names.texts[row]
        entry.id, entry.length = key, end - start
        for at in range(start, end):
            entry.text[at - start] = names.spelling[at]
    return key


@kernel(inline=True)
def address_key(high: int, low: int) -> int:
    return mix(mix(1, high), low)
