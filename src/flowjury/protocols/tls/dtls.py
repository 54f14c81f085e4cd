"""DTLS records (RFC 6347), until the handshake is over."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be16, u8
from flowjury.protocols.parsing import done
from flowjury.protocols.tls import DTLS, certificates, handshake, pieces
from flowjury.protocols.tls.handshake import (
    ALERT,
    CHANGE_CIPHER,
    GATHERED,
    HANDSHAKE,
    LAST_KIND,
    be24,
    change_cipher,
    has_read,
    read_alert,
    read_message,
)

STATE, python_step = handshake.STATE, certificates.describe
MAX_PIECES = 256  # datagrams, and fragments of messages

_RECORD_HEADER, _MESSAGE_HEADER = 13, 12


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    state.service, state.count, at = DTLS, state.count + 1, 0
    # WebRTC sends STUN and media on the same flow.
    while at + _RECORD_HEADER <= len(data) and u8(data, at + 1) == 0xFE:
        kind, epoch, start = u8(data, at), be16(data, at + 3), at + _RECORD_HEADER
        at = start + be16(data, start - 2)
        if epoch:
            continue
        if kind == HANDSHAKE:
            _fragments(p, state, data[start:at])
        elif kind == CHANGE_CIPHER:
            change_cipher(p, state)
        elif kind == ALERT:
            read_alert(p, state, data[start:at])
    return done(p) if state.count >= MAX_PIECES else len(data)


@kernel
def _fragments(p: Record, state: Record, data: np.ndarray) -> None:
    at = 0
    while at + _MESSAGE_HEADER <= len(data) and state.count < MAX_PIECES:
        kind, length, offset = u8(data, at), be24(data, at + 1), be24(data, at + 6)
        key, start = be16(data, at + 4) << 1 | p.from_client, at + _MESSAGE_HEADER
        at, state.count = start + be24(data, at + 9), state.count + 1
        if kind > LAST_KIND or has_read(state, kind):
            continue
        reach = pieces.place(p, pieces.load(p, key), offset, data[start:at])
        body = p.scratch[GATHERED : pieces.gather(p, reach)][:length]
        is_last = len(body) == min(length, pieces.MAX_BYTES) or at > len(data)
        if not is_last:
            pieces.store(p, key, reach)
            continue
        read_message(p, state, kind, body, len(body) == length)
        if kind == handshake.CERTIFICATE:  # a cut one must not list its names twice
            state.read |= 1 << kind
