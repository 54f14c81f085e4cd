"""The host that a TLS hello or an HTTP request asks for, if its first packet holds it."""

import numpy as np

from flowjury.kernel import kernel
from flowjury.packets.byteorder import be16, u8, word
from flowjury.packets.payload.name_table import MAX_NAME, lower

_HOST_HEADER = word(b"\nhost:")
_COLON, _SPACE, _NINE, _BRACKET = b": 9["
_CLIENT_HELLO, _SERVER_NAME_EXTENSION = 1, 0


@kernel
def server_name(data: np.ndarray, at: int, end: int, spelling: np.ndarray) -> int:
    """Spell the server name in the ClientHello at `at`. Returns its length, or 0."""
    if at + 44 > end or u8(data, at + 5) != _CLIENT_HELLO:
        return 0
    at += 44 + u8(data, at + 43)  # headers, random, session id
    if at + 2 > end:
        return 0
    at += 2 + be16(data, at)  # cipher suites
    if at >= end:
        return 0
    at += 3 + u8(data, at)  # compression methods, length of the extensions
    while at + 9 <= end:
        if be16(data, at) == _SERVER_NAME_EXTENSION:
            length = be16(data, at + 7)
            if length > MAX_NAME or at + 9 + length > end:
                return 0
            for position in range(length):
                spelling[position] = lower(u8(data, at + 9 + position))
            return length
        at += 4 + be16(data, at + 2)
    return 0


@kernel
def http_host(data: np.ndarray, at: int, end: int, spelling: np.ndarray) -> int:
    """Spell the Host header without its port. Returns its length, or 0 if it is an address."""
    recent = 0
    while at < end and recent != _HOST_HEADER:
        recent, at = (recent << 8 | lower(u8(data, at))) & 0xFFFFFFFFFFFF, at + 1
    while at < end and u8(data, at) == _SPACE:
        at += 1
    for length in range(min(end - at, MAX_NAME)):
        byte = u8(data, at + length)
        if byte == _COLON or byte <= _SPACE:
            named = length and spelling[length - 1] > _NINE and spelling[0] != _BRACKET
            return length if named else 0
        spelling[length] = lower(byte)
    return 0
