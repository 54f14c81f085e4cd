"""Columns of IP addresses, from text to the two halves that records hold."""

import numpy as np
import polars as pl

from flowjury.kernel import kernel
from flowjury.packets.layout import IPV4_PREFIX

_DOT, _COLON, _ZERO, _A = b".:0a"
_LOW_32 = 0xFFFFFFFF


def parse_addresses(text: pl.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The high halves, the low halves, and which cells hold an address.

    >>> [part.tolist() for part in parse_addresses(pl.Series(["::1", "1.2.3"]))]
    [[0, 0], [1, 0], [True, False]]
    """
    cells = text.fill_null("").str.strip_chars()
    joined = np.frombuffer(bytearray(cells.str.join("\n").item().encode()), np.uint8)
    halves, valid = np.zeros((2, len(text)), np.int64), np.zeros(len(text), np.bool_)
    lengths = cells.str.len_bytes().to_numpy().astype(np.int64)
    _parse(joined, lengths, halves=halves, valid=valid)
    return halves[0], halves[1], valid


@kernel
def _parse(text: np.ndarray, lengths: np.ndarray, halves: np.ndarray, valid: np.ndarray) -> None:
    following = 0
    for row in range(len(lengths)):
        at, end = following, following + lengths[row]
        following = end + 1
        quad = _version4(text, at, end)
        if quad >= 0:
            halves[1, row], valid[row] = IPV4_PREFIX | quad, True
        else:
            halves[0, row], halves[1, row], valid[row] = _version6(text, at, end)


@kernel
def _version4(text: np.ndarray, start: int, end: int) -> int:
    """The 32 bits, or -1."""
    value = octet = digits = dots = 0
    for at in range(start, end):
        digit = np.int64(text[at]) - _ZERO
        if text[at] == _DOT and digits:
            value, octet, digits, dots = value << 8 | octet, 0, 0, dots + 1
        elif 0 <= digit <= 9 and octet * 10 + digit < 256:
            octet, digits = octet * 10 + int(digit), digits + 1
        else:
            return -1
    return value << 8 | octet if dots == 3 and digits else -1


@kernel
def _version6(text: np.ndarray, start: int, end: int) -> tuple[int, int, bool]:
    gap = start
    while gap + 1 < end and not (text[gap] == _COLON and text[gap + 1] == _COLON):
        gap += 1
    if gap + 1 >= end:
        high, low, groups = _groups(text, start, end)
        return (high, low, True) if groups == 8 else (0, 0, False)
    for at in range(start, gap):
        if text[at] == _DOT:
            return 0, 0, False
    high, low, before = _groups(text, start, gap)
    tail_high, tail_low, after = _groups(text, gap + 2, end)
    if before < 0 or after < 0 or before + after > 7:
        return 0, 0, False
    for _ in range(8 - before):
        high, low = _append(high, low, 0)
    return high | tail_high, low | tail_low, True


@kernel
def _groups(text: np.ndarray, start: int, end: int) -> tuple[int, int, int]:
    """Groups between single colons as the low bits of an address, and their number or -1."""
    high = low = count = group = digits = 0
    for at in range(start, end):
        if text[at] == _DOT:
            quad = _version4(text, at - digits, end)
            high, low = high << 32 | low >> 32 & _LOW_32, low << 32 | quad
            return high, low, count + 2 if quad >= 0 else -1
        digit = _hexadecimal(text[at])
        if digit >= 0 and digits < 4:
            group, digits = group << 4 | digit, digits + 1
        elif text[at] != _COLON or not digits or at + 1 == end:
            return 0, 0, -1
        if digit < 0 or at + 1 == end:
            high, low = _append(high, low, group)
            count, group, digits = count + 1, 0, 0
    return high, low, count


@kernel(inline=True)
def _append(high: int, low: int, group: int) -> tuple[int, int]:
    return high << 16 | low >> 48 & 0xFFFF, low << 16 | group


@kernel(inline=True)
def _hexadecimal(byte: int) -> int:
    if 0 <= byte - _ZERO <= 9:
        return byte - _ZERO
    return (byte | 0x20) - _A + 10 if 0 <= (byte | 0x20) - _A <= 5 else -1
