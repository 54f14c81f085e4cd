"""TLS records over TCP, until the handshake is over."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be16, u8
from flowjury.protocols.native import copy
from flowjury.protocols.parsing import FOREVER, done, lacks, reject
from flowjury.protocols.tls import certificates, handshake
from flowjury.protocols.tls.handshake import (
    ALERT,
    APPLICATION_DATA,
    CHANGE_CIPHER,
    CLIENT_HELLO,
    GATHERED,
    HANDSHAKE,
    HEARTBEAT,
    HELLO,
    LAST_KIND,
    SERVER_HELLO,
    be24,
    change_cipher,
    end,
    has_read,
    read_alert,
    read_message,
    row_for,
)

STATE, python_step = handshake.STATE, certificates.describe
MAX_RECORD, MAX_RECORDS = (1 << 14) + 2048, 256
MAX_MESSAGES = 16  # that share records

_RECORD_HEADER, _MESSAGE_HEADER, _SSL2_HEADER = 5, 4, 11
_SHORTEST_FINISHED = 45  # once encrypted, in TLS 1.3. An alert is shorter.


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    if u8(data, 0) & 0x80 and p.from_client and not state.parts:
        return _ssl2_hello(p, state, data)
    if lacks(p, data, _RECORD_HEADER) or len(data) < _RECORD_HEADER:
        return 0
    kind, length = u8(data, 0), be16(data, 3)
    if not CHANGE_CIPHER <= kind <= HEARTBEAT or u8(data, 1) != 3 or length > MAX_RECORD:
        return reject(p)
    if kind == APPLICATION_DATA and not state.count:
        # A stream that truly begins so is only dressed as TLS.
        return done(p) if p.resumed else reject(p)
    if state.count == MAX_RECORDS:
        return done(p)
    size = _RECORD_HEADER + length
    state.missed |= p.resumed and not p.from_client
    is_clear = not (p.from_client and state.changed & HELLO)
    is_old = has_read(state, SERVER_HELLO) and not state.is_tls13
    if kind == HANDSHAKE and is_clear:
        size = _handshake(p, state, data)
        if not size:
            return 0
    elif kind == ALERT:
        if lacks(p, data, size):
            return 0
        read_alert(p, state, data[_RECORD_HEADER:size] if length == 2 else data[:0])
    elif kind == CHANGE_CIPHER and is_old:
        change_cipher(p, state)
        return FOREVER
    elif kind == CHANGE_CIPHER and p.from_client:
        state.changed |= HELLO
    elif kind == APPLICATION_DATA and (is_old or not p.from_client):
        return FOREVER
    elif kind == APPLICATION_DATA and state.is_tls13:
        end(p, state, length >= _SHORTEST_FINISHED, -1)
        return done(p)
    state.count += 1
    return size


@kernel
def _handshake(p: Record, state: Record, data: np.ndarray) -> int:
    """Read the messages in the records up to the first that ends where a message does."""
    gathered = p.scratch[GATHERED:]
    at = size = boundary = count = 0
    while not at or size != boundary:
        # Asking at once for all that the message lacks keeps tiny records from being rescanned.
        need = at + _RECORD_HEADER + max(boundary - size, 1)
        if at + _RECORD_HEADER > len(data):
            if lacks(p, data, need):
                return 0
            break
        if u8(data, at) != HANDSHAKE or size == len(gathered):
            break
        if not be16(data, at + 3):
            return reject(p)
        start, at = at + _RECORD_HEADER, at + _RECORD_HEADER + be16(data, at + 3)
        if at > len(data) and lacks(p, data, max(at, need)):
            return 0
        size += copy(gathered[size:], data[start:at])
        while boundary + _MESSAGE_HEADER <= size:
            if u8(gathered, boundary) > LAST_KIND or count == MAX_MESSAGES:
                return reject(p)
            boundary, count = boundary + _MESSAGE_HEADER + be24(gathered, boundary + 1), count + 1
    place = 0
    for _ in range(count):
        start = place + _MESSAGE_HEADER
        kind, place = u8(gathered, place), start + be24(gathered, place + 1)
        if not read_message(p, state, kind, gathered[start : min(place, size)], place <= size):
            return reject(p)
    state.missed |= at > len(data) and not p.from_client
    return at


@kernel
def _ssl2_hello(p: Record, state: Record, data: np.ndarray) -> int:
    """It has no extensions, and a server may answer it in a later version."""
    if lacks(p, data, _SSL2_HEADER) or len(data) < _SSL2_HEADER:
        return 0
    size = 2 + (be16(data, 0) & 0x7FFF)
    if size != _SSL2_HEADER + be16(data, 5) + be16(data, 7) + be16(data, 9):
        return reject(p)
    row_for(p, state, HELLO)
    state.read |= 1 << CLIENT_HELLO
    state.count += 1
    return size if u8(data, 3) else done(p)
