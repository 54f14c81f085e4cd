"""The hellos in QUIC's Initial packets (RFC 9000), and in the QUIC that Google had before it."""

import numpy as np

from flowjury.core.lru_table import mix
from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be32, read16, read32, u8, word
from flowjury.packets.layout import QUIC_2, QUIC_2_DRAFT
from flowjury.packets.payload import quic_keys
from flowjury.packets.payload.quic_keys import MAX_DECRYPTED, MAX_DECRYPTED_FOR_CLIENT, SAMPLE_END
from flowjury.protocols.cursor import FLOODED
from flowjury.protocols.memo import ANY_FLOW, digest, recall, remember
from flowjury.protocols.native import copy
from flowjury.protocols.output import put_number, put_text
from flowjury.protocols.parsing import ask_python, done, reject, starts
from flowjury.protocols.tls import QUIC, handshake, pieces
from flowjury.protocols.tls.handshake import (
    CLIENT_HELLO,
    GATHERED,
    HELLO,
    MAX_CONNECTION_ID,
    REPLY,
    SERVER_HELLO,
    F,
    be24,
    end,
    has_read,
    read_message,
    row_for,
)

STATE, python_step = handshake.STATE, quic_keys.decrypt
MAX_SHORT_PACKETS = 64  # in a row, after which no further connection on the flow is awaited

_LONG_HEADER = 0x80
_INITIAL, _RETRY = 0, 3
_PADDING, _PING, _ACK, _ACK_ECN, _CRYPTO, _GOOGLE_CRYPTO, _CLOSE = 0, 1, 2, 3, 6, 8, 0x1C
_CRYPTO_ERROR = 0x100
_REQUEST_BYTES = quic_keys.REQUEST.size
_FIRST_CLEAR, _LAST_CLEAR = word(b"Q001"), word(b"Q049")
_CHLO, _SNI = word(b"CHLO"), word(b"SNI\0")
_CHLO_WITHIN = 64  # bytes of headers


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    state.service, at = QUIC, 0
    if not state.parts and len(data) > _CHLO_WITHIN + 4:
        version = be32(data, 1 if u8(data, 0) & _LONG_HEADER else 9)
        if _FIRST_CLEAR <= version <= _LAST_CLEAR:
            return _clear_packet(p, state, data, version)
    while at < len(data) and u8(data, at) & _LONG_HEADER:
        at += _long_packet(p, state, data[at:])
    if not state.parts:
        return reject(p)
    if at < len(data) and u8(data, at) and p.from_client and has_read(state, SERVER_HELLO):
        if not state.changed:  # the client has the keys for short packets once it has finished
            end(p, state, True, -1)
        state.changed = HELLO
    state.count = 0 if at else state.count + 1
    return done(p) if state.count > MAX_SHORT_PACKETS else len(data)


@kernel
def _varint(data: np.ndarray, at: int) -> tuple[int, int]:
    """A number, and where it ends. Beyond the data that is 0, and further beyond."""
    if at >= len(data) or at + (1 << (u8(data, at) >> 6)) > len(data):
        return 0, len(data) + 1
    value, stop = u8(data, at) & 0x3F, at + (1 << (u8(data, at) >> 6))
    for place in range(at + 1, stop):
        value = value << 8 | u8(data, place)
    return value, stop


@kernel
def _long_packet(p: Record, state: Record, data: np.ndarray) -> int:
    """Returns its length, or that of the data if no packet can follow."""
    if len(data) < 7 or not be32(data, 1) or 7 + u8(data, 5) > len(data):
        return len(data)
    version, target = be32(data, 1), data[6 : 6 + u8(data, 5)]
    at = 7 + len(target) + u8(data, 6 + len(target))
    source = data[7 + len(target) : at]
    if max(len(target), len(source)) > MAX_CONNECTION_ID:
        return len(data)
    kind = (u8(data, 0) >> 4) - (version in (QUIC_2, QUIC_2_DRAFT)) & 3
    if kind == _RETRY:
        if not p.from_client and not state.parts & REPLY:
            state.id_size = copy(state.id, source)
        return len(data)
    if kind == _INITIAL:
        token, at = _varint(data, at)
        at = min(at + token, len(data))
    length, at = _varint(data, at)
    if at + length > len(data) or length < SAMPLE_END:
        return len(data)
    if kind != _INITIAL:
        return at + length

    # The keys come from the ID that the client first sent to, though it goes on to the server's.
    packet, known, size = data[: at + length], state.id[: state.id_size], 0
    is_same = not p.from_client or digest(p, 0, target) == state.server_id
    is_same = is_same or (len(target) == len(known) and starts(target, known))
    if not p.from_client:
        state.server_id = digest(p, 0, source)
    if not (state.parts and is_same):
        size = _decrypt(p, packet, at, target)
        if size:
            state.id_size, state.key = copy(state.id, target), digest(p, 0, target)
            state.parts = state.read = state.changed = 0
            put_number(p, row_for(p, state, HELLO), F.quic_version, version)
    hello = CLIENT_HELLO if p.from_client else SERVER_HELLO
    if not size and state.parts and not has_read(state, hello):
        size = _decrypt(p, packet, at, known)
    if size:
        _frames(p, state, p.scratch[:size])
    return len(packet)


@kernel
def _spend(p: Record, key: int, most: int) -> bool:
    """Count against a limit for this second, unless that has been reached."""
    second, note = int(p.clock), recall(p, ANY_FLOW, key, p.scratch[:0])[0]
    count = note & 0xFFFF if note >> 16 == second else 0
    if count < most:
        remember(p, ANY_FLOW, key, second << 16 | count + 1, p.scratch[:0])
    return count < most


@kernel
def _decrypt(p: Record, packet: np.ndarray, number_start: int, connection: np.ndarray) -> int:
    """Put a packet's frames at the start of `p.scratch`. Returns their size, or 0."""
    client = p.sender if p.from_client else p.receiver
    has_share = _spend(p, mix(mix(p.seed, client.hi), client.lo), MAX_DECRYPTED_FOR_CLIENT)
    if not (has_share and _spend(p, 0, MAX_DECRYPTED)):
        p.losses[FLOODED] += 1
        return 0
    if len(packet) > GATHERED:
        return 0
    request = p.scratch[:]
    request[0], request[1], request[2] = p.from_client, number_start >> 8, number_start & 0xFF
    request[3] = copy(request[4:], connection)
    return ask_python(p, request[: _REQUEST_BYTES + copy(request[_REQUEST_BYTES:], packet)])


@kernel
def _frames(p: Record, state: Record, data: np.ndarray) -> None:
    key, at = state.key + p.from_client, 0
    reach = pieces.load(p, key)
    while at < len(data):
        kind, at = u8(data, at), at + 1
        if kind in (_CRYPTO, _GOOGLE_CRYPTO):
            offset, at = _varint(data, at)
            length, at = _varint(data, at)
            reach = pieces.place(p, reach, offset, data[at : at + length])
            at += length
        elif kind in (_ACK, _ACK_ECN):
            ranges, at = _varint(data, _varint(data, _varint(data, at)[1])[1])
            for _ in range(1 + 2 * min(ranges, len(data)) + (3 if kind == _ACK_ECN else 0)):
                at = _varint(data, at)[1]
        elif kind == _CLOSE:
            alert = _varint(data, at)[0] - _CRYPTO_ERROR
            end(p, state, False, alert if 0 <= alert <= 0xFF else -1)
            break
        elif kind not in (_PADDING, _PING):
            break
    stream, at = p.scratch[GATHERED : pieces.gather(p, reach)], 0
    if len(stream) >= 4 and be32(stream, 0) == _CHLO:
        _google_hello(p, state, stream)
    while at + 4 <= len(stream):  # a server may ask for another hello before it gives its own
        kind, start, at = u8(stream, at), at + 4, at + 4 + be24(stream, at + 1)
        if kind in (CLIENT_HELLO, SERVER_HELLO):
            read_message(p, state, kind, stream[start:at], at <= len(stream))
    if not has_read(state, CLIENT_HELLO if p.from_client else SERVER_HELLO):
        pieces.store(p, key, reach)


@kernel
def _clear_packet(p: Record, state: Record, data: np.ndarray, version: int) -> int:
    for at in range(_CHLO_WITHIN):
        if be32(data, at) == _CHLO:
            put_number(p, row_for(p, state, HELLO), F.quic_version, version)
            _google_hello(p, state, data[at:])
            return done(p)
    return reject(p)


@kernel
def _google_hello(p: Record, state: Record, data: np.ndarray) -> None:
    """After eight bytes come tags, each with where its value ends, and then the values."""
    values = 8 + 8 * read16(data, 4, False) if len(data) >= 8 else 0
    start = values
    for at in range(8, min(values, len(data) - 7), 8):
        stop = values + read32(data, at + 4, False)
        if be32(data, at) == _SNI and start < stop <= len(data):
            put_text(p, row_for(p, state, HELLO), F.server_name, data[start:stop])
            state.read |= 1 << CLIENT_HELLO
            return
        start = stop
