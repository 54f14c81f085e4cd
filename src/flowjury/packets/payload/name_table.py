"""Tables of names: their text by id, and their ids by address. Names are untrusted bytes.

A table is one array of 64-bit words: a header, slots of a key and a value, and then text. Nothing
in it is ever moved or removed, so one thread may read what it was told of while another adds.
A kernel that fills one stops when it `is_crowded`, and goes on in the `grown` one.
"""

import secrets

import numpy as np

from flowjury.core.lru_table import mix
from flowjury.kernel import kernel, prefetch
from flowjury.packets.payload.name_ids import name_id, packed

MAX_NAME = 255
FIRST_SLOTS = 1 << 10

SLOTS, COUNT, ADDRESSES, _WORDS, _SEED, _HEADER = range(6)
_WORDS_A_SLOT = 4  # of text
_LENGTH_BITS = 8  # a name's value is where its text starts, and then its length
_A, _Z, _CASE_BIT = b"AZ\x20"
# It places the keys, so that nobody can aim at one slot. No result depends on it.
_SECRET = secrets.randbits(63)


def new_table(slots: int = FIRST_SLOTS) -> np.ndarray:
    """`slots` is a power of two. The table is crowded when half of them are taken."""
    table = np.zeros(_HEADER + (2 + _WORDS_A_SLOT) * slots, np.int64)
    table[SLOTS], table[_WORDS], table[_SEED] = slots, 1, _SECRET
    return table


def keys_of(table: np.ndarray) -> np.ndarray:
    """With 0 for each free slot."""
    return table[_HEADER : _HEADER + 2 * table[SLOTS] : 2].copy()


def grown(table: np.ndarray) -> np.ndarray:
    larger = new_table(2 * int(table[SLOTS]))
    _refill(larger, table)
    return larger


def with_names(table: np.ndarray, names: np.ndarray, *sources: np.ndarray) -> np.ndarray:
    """The table, or a larger one, with the text of those names that the sources have."""
    names = np.array(names, np.int64)
    for source in sources:
        done = 0
        while source[COUNT] and (done := _copy_each(table, source, names, done)) < len(names):
            table = grown(table)
    return table


def text_of(table: np.ndarray, name: int) -> str:
    """The name with this id, or "" if the table lacks it."""
    place = get(table, name)
    start, length = _HEADER + 2 * table[SLOTS] + (place >> _LENGTH_BITS), place & MAX_NAME
    text = table[start : start + (length + 7) // 8].astype("<i8").tobytes()[:length]
    return text.decode("ascii", "backslashreplace")


def compile_kernels() -> None:
    """For a sensor, whose first name should not have to wait for the compiler."""
    table = new_table()
    name = add_name(table, np.zeros(1, np.uint8), 0, 1)
    text_of(with_names(new_table(), np.array([name]), grown(table)), name)


@kernel(inline=True)
def lower(byte: int) -> int:
    return byte | _CASE_BIT if _A <= byte <= _Z else byte


@kernel(inline=True)
def address_key(table: np.ndarray, high: int, low: int) -> int:
    """The same in all tables of one process. Nobody can make two addresses share it."""
    return mix(mix(table[_SEED], high), low)


@kernel(inline=True)
def is_crowded(table: np.ndarray) -> bool:
    """Until then there is room for another quarter of its slots, and of its text."""
    return 2 * table[COUNT] >= table[SLOTS] or table[_WORDS] > (_WORDS_A_SLOT - 1) * table[SLOTS]


@kernel(inline=True)
def _first_slot(table: np.ndarray, key: int) -> int:
    return mix(table[_SEED], key) & table[SLOTS] - 1


@kernel(inline=True)
def warm(table: np.ndarray, key: int) -> None:
    prefetch(table, _HEADER + 2 * _first_slot(table, key), 0)


@kernel(inline=True)
def _locate(table: np.ndarray, key: int) -> int:
    """Where the key is, or would go."""
    slot = _first_slot(table, key)
    while table[_HEADER + 2 * slot] != key and table[_HEADER + 2 * slot]:
        slot = slot + 1 & table[SLOTS] - 1
    return _HEADER + 2 * slot


@kernel
def get(table: np.ndarray, key: int) -> int:
    """The key's value, or 0."""
    at = _locate(table, key)
    return table[at + 1] if key and table[at] == key else 0


@kernel
def put(table: np.ndarray, key: int, value: int) -> bool:
    """Returns whether the key is new."""
    at = _locate(table, key)
    is_new = table[at] != key
    if is_new and table[COUNT] == table[SLOTS] - 1:
        return False  # a search ends only at a free slot
    table[at], table[at + 1] = key, value
    table[COUNT] += is_new
    return is_new


@kernel
def _reserve(table: np.ndarray, name: int, length: int) -> int:
    """Where the name's text goes, or 0 if it is there already or has no room."""
    start, words = _HEADER + 2 * table[SLOTS] + table[_WORDS], (length + 7) // 8
    if get(table, name) or start + words > len(table):
        return 0
    put(table, name, table[_WORDS] << _LENGTH_BITS | length)
    table[_WORDS] += words
    return start


@kernel
def add_text(table: np.ndarray, name: int, text: np.ndarray, start: int, end: int) -> None:
    """Keep up to MAX_NAME bytes."""
    target = _reserve(table, name, end - start)
    if target:
        for at in range(start, end, 8):
            table[target + (at - start) // 8] = packed(text, at, end)


@kernel
def add_name(table: np.ndarray, text: np.ndarray, start: int, end: int) -> int:
    name = name_id(text, start, end)
    add_text(table, name, text, start, end)
    return name


@kernel
def copy_name(table: np.ndarray, source: np.ndarray, name: int) -> None:
    place = 0 if get(table, name) else get(source, name)
    target = _reserve(table, name, place & MAX_NAME) if place else 0
    if target:
        start = _HEADER + 2 * source[SLOTS] + (place >> _LENGTH_BITS)
        for number in range(((place & MAX_NAME) + 7) // 8):
            table[target + number] = source[start + number]


@kernel
def _copy_each(table: np.ndarray, source: np.ndarray, names: np.ndarray, first: int) -> int:
    for number in range(first, len(names)):
        if names[number]:
            if is_crowded(table):
                return number
            copy_name(table, source, names[number])
    return len(names)


@kernel
def _refill(larger: np.ndarray, table: np.ndarray) -> None:
    text = _HEADER + 2 * table[SLOTS]
    for at in range(_HEADER, text, 2):
        if table[at]:
            put(larger, table[at], table[at + 1])
    for number in range(table[_WORDS]):
        larger[_HEADER + 2 * larger[SLOTS] + number] = table[text + number]
    larger[_WORDS], larger[ADDRESSES] = table[_WORDS], table[ADDRESSES]
