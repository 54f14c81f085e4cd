"""ASN.1 in its basic encoding (X.690), with tags of one byte and definite lengths.

The bounds of contents may reach past the end of a message that was cut short. Bounds that are
equal stand for what is missing, and nothing is found between them.
"""

import numpy as np

from flowjury.kernel import kernel
from flowjury.packets.byteorder import u8

BOOLEAN, INTEGER, OCTET_STRING, OID, ENUMERATED, SEQUENCE = 0x01, 0x02, 0x04, 0x06, 0x0A, 0x30
APPLICATION, CONTEXT, CONSTRUCTED, NUMBER_BITS = 0x40, 0x80, 0x20, 0x1F
NO_TAG, NO_INTEGER = -1, -(1 << 62)
_LONG_FORM, _LARGEST = 0x80, 1 << 31


@kernel
def element(data: np.ndarray, at: int, end: int) -> tuple[int, int, int]:
    """The tag at `at`, and the bounds of its contents, which must be over by `end`."""
    if at + 2 > min(end, len(data)):
        return NO_TAG, end, end
    start, size = at + 2, u8(data, at + 1)
    if size >= _LONG_FORM:
        start, size = start + size - _LONG_FORM, 0
        if start == at + 2 or start > len(data):
            return NO_TAG, end, end
        for place in range(at + 2, start):
            size = min(size << 8 | u8(data, place), _LARGEST)
    if start + size > end:
        return NO_TAG, end, end
    return u8(data, at), start, start + size


@kernel(inline=True)
def outermost(data: np.ndarray, at: int) -> tuple[int, int, int]:
    """As `element`, for one that lies in no other."""
    return element(data, at, _LARGEST)


@kernel
def member(data: np.ndarray, start: int, end: int, number: int) -> tuple[int, int]:
    """In a sequence's contents, the contents of what is explicitly tagged `[number]`."""
    while start < end:
        tag, inner, start = element(data, start, end)
        if tag == CONTEXT | CONSTRUCTED | number:
            _, inner, start = element(data, inner, start)
            return inner, start
    return end, end


@kernel
def integer(data: np.ndarray, start: int, end: int) -> int:
    if not 0 < end - start < 8 or end > len(data):
        return NO_INTEGER
    value = -(u8(data, start) >> 7)
    for at in range(start, end):
        value = value << 8 | u8(data, at)
    return value
