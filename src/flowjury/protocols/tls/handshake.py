"""The handshake messages that TLS (RFC 5246, RFC 8446), DTLS and QUIC share.

The first half of `p.scratch` is used here. A parser gathers messages in the second.
"""

import hashlib

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be16, be64, u8
from flowjury.protocols.cursor import MALFORMED, MAX_MESSAGE
from flowjury.protocols.native import copy
from flowjury.protocols.output import begin, extend, put_number, put_text
from flowjury.protocols.parsing import ask_python, constant, done, starts
from flowjury.protocols.tls import DTLS, TLS
from flowjury.protocols.tls.certificates import NUMBER, TEXT

F = TLS.ids()
HELLO, REPLY, ALL_PARTS = 1, 2, 7
CHANGE_CIPHER, ALERT, HANDSHAKE, APPLICATION_DATA, HEARTBEAT = range(20, 25)
CLIENT_HELLO, SERVER_HELLO, CERTIFICATE, SERVER_HELLO_DONE, LAST_KIND = 1, 2, 11, 14, 25
GATHERED = MAX_MESSAGE // 2
MAX_CONNECTION_ID = 20

STATE = np.dtype(
    [
        *((name, "i8") for name in ("service", "key")),
        ("parts", "i8"),  # those that have been begun
        ("read", "i8"),  # a bit for each kind of message
        ("changed", "i8"),  # the part of each side that has changed its cipher
        ("count", "i8"),  # of records or packets, to give up on a handshake that never ends
        ("is_tls13", "?"),
        ("missed", "?"),  # some of the server's messages
        ("server_id", "i8"),  # for QUIC: a digest of the server's connection ID
        ("id_size", "i8"),
        ("id", "u1", (MAX_CONNECTION_ID,)),  # the one from which the Initial keys come
    ],
    align=True,
)

_SERVER_NAME, _GROUPS, _POINT_FORMATS, _SIGNATURES, _ALPN = 0, 10, 11, 13, 16
_PRE_SHARED_KEY, _SUPPORTED_VERSIONS = 41, 43
_SESSION_ID = 34  # follows the version and the random
_FATAL, _CLOSE_NOTIFY = 2, 0
_RETRY_RANDOM = constant(hashlib.sha256(b"HelloRetryRequest").digest())
# Two bytes of a hello take up to six as text, and its extensions' types are listed after that.
_MAX_HELLO, _TYPES = 1 << 14, 7 << 13
_MAX_PROTOCOLS = 32
_DIGITS = constant(b"0123456789abcdef")
_DASH, _COMMA = b"-,"


@kernel(inline=True)
def be24(data: np.ndarray, at: int) -> int:
    return u8(data, at) << 16 | be16(data, at + 1)


@kernel(inline=True)
def has_read(state: Record, kind: int) -> bool:
    return state.read >> kind & 1 == 1


@kernel
def row_for(p: Record, state: Record, part: int) -> int:
    """A row that brings a side's part of the event, or adds to it."""
    if state.parts & part:
        return extend(p, F.TABLE, 0, state.key)
    state.parts |= part
    row = begin(p, F.TABLE, part, state.key)
    put_number(p, row, F.service, state.service)
    return row


@kernel
def end(p: Record, state: Record, established: bool, alert: int) -> None:
    """Give the event without waiting longer. alert: its code, or -1."""
    row = extend(p, F.TABLE, ALL_PARTS, state.key)
    put_number(p, row, F.established, established)
    if alert >= 0:
        put_number(p, row, F.last_alert, alert)


@kernel
def read_alert(p: Record, state: Record, body: np.ndarray) -> None:
    if len(body) == 2 and (u8(body, 0) == _FATAL or u8(body, 1) == _CLOSE_NOTIFY):
        end(p, state, False, u8(body, 1))
        done(p)


@kernel
def change_cipher(p: Record, state: Record) -> None:
    """Before TLS 1.3, each side does so once it has finished."""
    if not p.from_client and not state.missed:  # a full handshake has said otherwise by now
        put_number(p, extend(p, F.TABLE, 0, state.key), F.resumed, True)
    state.changed |= HELLO if p.from_client else REPLY
    if state.changed == HELLO | REPLY:
        end(p, state, True, -1)
        done(p)


@kernel
def read_message(p: Record, state: Record, kind: int, body: np.ndarray, is_whole: bool) -> bool:
    """Read the first message of each kind. Returns whether it is sound, as far as it goes."""
    if kind > LAST_KIND or has_read(state, kind) or p.from_client != (kind == CLIENT_HELLO):
        return True
    if kind in (CLIENT_HELLO, SERVER_HELLO):
        if len(body) and u8(body, 0) not in (0x03, 0xFE):
            return False
        if kind == SERVER_HELLO and starts(body[2:], _RETRY_RANDOM):
            return True
        if kind == CLIENT_HELLO:
            is_sound = _client_hello(p, state, body, is_whole)
        else:
            is_sound = _server_hello(p, state, body, is_whole)
        if not is_sound:
            return False
    elif CERTIFICATE <= kind <= SERVER_HELLO_DONE:
        row = row_for(p, state, REPLY)
        put_number(p, row, F.resumed, False)
        if kind == CERTIFICATE:
            _certificates(p, row, body, is_whole)
    if is_whole or not p.datagram:
        state.read |= 1 << kind
    return True


@kernel
def _skip(data: np.ndarray, at: int, width: int) -> int:
    """The end of a vector whose length has `width` bytes. It may be beyond the data."""
    if at + width > len(data):
        return at + width
    return at + width + (u8(data, at) if width == 1 else be16(data, at))


@kernel
def _find(extensions: np.ndarray, kind: int, width: int) -> tuple[int, int]:
    """The bounds of an extension's value, after a length of `width` bytes. Or else 0 and 0."""
    at = 0
    while at + 4 <= len(extensions):
        stop = _skip(extensions, at + 2, 2)
        if be16(extensions, at) == kind:
            return at + 4 + width, stop
        at = stop
    return 0, 0


@kernel
def _spell(p: Record, at: int, values: np.ndarray, width: int, base: int) -> int:
    """Add a list of numbers and a comma to the text in `p.scratch`, leaving GREASE out."""
    start = at
    for place in range(0, len(values) - width + 1, width):
        value = u8(values, place) if width == 1 else be16(values, place)
        if value & 0x0F0F == 0x0A0A and value >> 8 == value & 0xFF:
            continue
        if at > start:
            p.scratch[at] = _DASH
            at += 1
        digits = 2 * width
        if base == 10:
            digits = 1 + (value > 9) + (value > 99) + (value > 999) + (value > 9999)
        for digit in range(at + digits - 1, at - 1, -1):
            p.scratch[digit] = _DIGITS[value % 10 if base == 10 else value & 15]
            value = value // 10 if base == 10 else value >> 4
        at += digits
    p.scratch[at] = _COMMA
    return at + 1


@kernel
def _spell_value(p: Record, at: int, extensions: np.ndarray, kind: int, base: int) -> int:
    width = 1 if kind == _POINT_FORMATS else 2
    start, stop = _find(extensions, kind, width)
    stop = min(stop, _skip(extensions, start - width, width)) if start else 0
    return _spell(p, at, extensions[start:stop], width, base)


@kernel
def _spell_types(p: Record, at: int, extensions: np.ndarray, base: int) -> int:
    size = place = 0
    while place + 4 <= len(extensions):
        size += copy(p.scratch[_TYPES + size :], extensions[place : place + 2])
        place = _skip(extensions, place + 2, 2)
    return _spell(p, at, p.scratch[_TYPES : _TYPES + size], 2, base)


@kernel
def _client_hello(p: Record, state: Record, body: np.ndarray, is_whole: bool) -> bool:
    """The fingerprints are written as the lists that they are made of, and hashed in `derived`."""
    at = _skip(body, _SESSION_ID, 1)
    if state.service == DTLS:
        at = _skip(body, at, 1)  # the cookie
    ciphers = body[at + 2 : _skip(body, at, 2)]
    at = _skip(body, _skip(body, at, 2), 1)
    if at > len(body) and is_whole:
        return False
    row, extensions = row_for(p, state, HELLO), body[at + 2 : _skip(body, at, 2)]
    start, stop = _find(extensions, _SERVER_NAME, 3)
    if start and start + 2 < _skip(extensions, start, 2) <= min(stop, len(extensions)):
        put_text(p, row, F.server_name, extensions[start + 2 : _skip(extensions, start, 2)])
    if not is_whole:
        return True
    start, stop = _find(extensions, _ALPN, 2)
    protocols, at = extensions[start:stop], 0
    for _ in range(_MAX_PROTOCOLS):
        if _skip(protocols, at, 1) > len(protocols):
            break
        put_text(p, row, F.client_protocols, protocols[at + 1 : _skip(protocols, at, 1)])
        at = _skip(protocols, at, 1)
    if len(body) > _MAX_HELLO:
        return True

    at = _spell(p, _spell(p, 0, body[:2], 2, 10), ciphers, 2, 10)
    at = _spell_value(p, _spell_types(p, at, extensions, 10), extensions, _GROUPS, 10)
    at = _spell_value(p, at, extensions, _POINT_FORMATS, 10)
    put_text(p, row, F.ja3, p.scratch[: at - 1])

    start, stop = _find(extensions, _SUPPORTED_VERSIONS, 1)
    at = _spell_types(p, 0, extensions, 16)
    at = _spell(p, at, extensions[start:stop] if start else body[:2], 2, 16)
    at = _spell_value(p, _spell(p, at, ciphers, 2, 16), extensions, _SIGNATURES, 16)
    at = _spell(p, at, protocols[1 : _skip(protocols, 0, 1)], 1, 16)
    put_text(p, row, F.ja4, p.scratch[: at - 1])
    return True


@kernel
def _server_hello(p: Record, state: Record, body: np.ndarray, is_whole: bool) -> bool:
    at = _skip(body, _SESSION_ID, 1)
    if at + 3 > len(body):  # the cipher and the compression
        return not is_whole
    row, extensions = row_for(p, state, REPLY), body[at + 5 : _skip(body, at + 3, 2)]
    put_number(p, row, F.cipher, be16(body, at))
    start, stop = _find(extensions, _SUPPORTED_VERSIONS, 0)
    state.is_tls13 = start + 2 == stop <= len(extensions)
    if state.is_tls13:
        put_number(p, row, F.version, be16(extensions, start))
    elif is_whole:
        put_number(p, row, F.version, be16(body, 0))
    if not is_whole or len(body) > _MAX_HELLO:
        return True
    if state.is_tls13:
        put_number(p, row, F.resumed, _find(extensions, _PRE_SHARED_KEY, 0)[0] > 0)
    start, stop = _find(extensions, _ALPN, 3)
    if start < stop <= len(extensions):
        put_text(p, row, F.next_protocol, extensions[start:stop])
    size = _spell(p, _spell(p, 0, body[:2], 2, 10), body[at : at + 2], 2, 10)
    put_text(p, row, F.ja3s, p.scratch[: _spell_types(p, size, extensions, 10) - 1])
    return True


@kernel
def _certificates(p: Record, row: int, body: np.ndarray, is_whole: bool) -> None:
    at, count, first_end = 3, 0, 0
    while at + 3 <= len(body) and at + 3 + be24(body, at) <= len(body):
        at, count = at + 3 + be24(body, at), count + 1
        first_end = first_end or at
    if is_whole and at == len(body):
        put_number(p, row, F.chain_length, count)
    elif is_whole:
        p.losses[MALFORMED] += 1
    values, at = p.scratch[: ask_python(p, body[6:first_end]) if count else 0], 0
    while at < len(values):
        kind, field, stop = u8(values, at), u8(values, at + 1), _skip(values, at + 2, 2)
        if kind == TEXT:
            put_text(p, row, field, values[at + 4 : stop])
        elif kind == NUMBER:
            put_number(p, row, field, be64(values, at + 4))
        else:
            p.losses[MALFORMED] += 1
        at = stop
