"""The PDUs of connection-oriented DCE/RPC (C706 chapter 12, and MS-RPCE).

`pipe` tells apart the associations of one flow, and `name` is the pipe's name in UTF-16.
"""

import numpy as np

from flowjury.core.lru_table import mix
from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be16, read16, read32, u8
from flowjury.protocols import gss
from flowjury.protocols.memo import digest, recall, remember
from flowjury.protocols.output import (
    begin,
    extend,
    put_hex,
    put_number,
    put_text,
    put_utf16,
)
from flowjury.protocols.parsing import find
from flowjury.protocols.rpc import RPC

F = RPC.ids()
VERSION, HEADER_BYTES, CALL_BYTES = 5, 16, 28
TYPE, _FLAGS, _REPRESENTATION, _LENGTH, _AUTH_LENGTH, _CALL_ID = 2, 3, 4, 8, 10, 12
_CONTEXT_ID, _OPNUM, _BODY = 20, 22, 24
_REQUEST, _RESPONSE, FAULT = 0, 2, 3
_BIND, _BIND_ACK, _BIND_NAK, _ALTER_CONTEXT, _ALTER_CONTEXT_RESP, _AUTH3, _ORPHANED = (
    *range(11, 17),
    19,
)
_FIRST_FRAGMENT, _LAST_FRAGMENT, _LITTLE_ENDIAN = 0x01, 0x02, 0x10
_TRAILER_BYTES, _PRIVACY = 8, 6
_REFUSALS = (0x5, 0x721)  # the faults that answer a failed log-on
_CONTEXT_BYTES, _SYNTAX_BYTES, _RESULT_BYTES, _MAX_ADDRESS = 24, 20, 24, 256
_UUID_ORDER = np.array([[3, 2, 1, 0, 5, 4, 7, 6, *range(8, 16)], list(range(16))])
_ASKED, _ANSWERED = 1, 2

# A pipe's notes. Those under a context's id hold its interface, and whether it was accepted.
UNSENT, UNREAD, _OFFER, _ADDRESS, _LOGON = range(-5, 0)
_UUID_BYTES, SCRATCH_END = 16, 16 << 10


@kernel
def connection(p: Record) -> int:
    """The scope of notes. Windows leaves a connection idle for longer than its flow lasts."""
    one, other = p.sender, p.receiver
    return mix(mix(mix(p.seed, one.hi), one.lo), one.port) ^ mix(
        mix(mix(p.seed, other.hi), other.lo), other.port
    )


@kernel
def pdu_length(data: np.ndarray) -> int:
    """The length of the PDU that `data` begins, or 0 if that is no header."""
    if len(data) < HEADER_BYTES or u8(data, 0) != VERSION or u8(data, 1) > 1:
        return 0
    kind, representation = u8(data, TYPE), u8(data, _REPRESENTATION)
    if not (kind in (_REQUEST, _RESPONSE, FAULT) or _BIND <= kind <= _ORPHANED):
        return 0
    if representation & ~(_LITTLE_ENDIAN | 1) or be16(data, _REPRESENTATION + 2):
        return 0
    length = read16(data, _LENGTH, representation < _LITTLE_ENDIAN)
    return length if length >= HEADER_BYTES else 0


@kernel
def read_pdu(p: Record, data: np.ndarray, pipe: int, name: np.ndarray) -> None:
    """One that `pdu_length` accepts. It may be cut short."""
    kind, flags = u8(data, TYPE), u8(data, _FLAGS)
    big = u8(data, _REPRESENTATION) < _LITTLE_ENDIAN
    call = mix(pipe, read32(data, _CALL_ID, big))
    length, token_bytes = read16(data, _LENGTH, big), read16(data, _AUTH_LENGTH, big)
    trailer = length - token_bytes - _TRAILER_BYTES if token_bytes else length
    p.from_client = kind in (_REQUEST, _BIND, _ALTER_CONTEXT, _AUTH3)
    is_refused = kind == _BIND_NAK
    if kind == _REQUEST and flags & _FIRST_FRAGMENT and len(data) >= _BODY:
        row = _begin(p, call, False, pipe, name)
        put_number(p, row, F.opnum, read16(data, _OPNUM, big))
        uuid = p.scratch[:_UUID_BYTES]
        if recall(p, connection(p), mix(pipe, read16(data, _CONTEXT_ID, big)), uuid)[1] > 0:
            put_hex(p, row, F.uuid, uuid)
    elif kind == _RESPONSE:
        row = extend(p, F.TABLE, _ANSWERED if flags & _LAST_FRAGMENT else 0, call)
        put_number(p, row, F.success, True)
        if flags & _LAST_FRAGMENT and len(data) == length and trailer > _BODY:
            end = trailer - u8(data, trailer + 2) if token_bytes else length
            if end >= _BODY + 4 and not (token_bytes and u8(data, trailer + 1) == _PRIVACY):
                put_number(p, row, F.return_code, read32(data, end - 4, big))
    elif kind == FAULT and len(data) >= CALL_BYTES:
        row, fault = extend(p, F.TABLE, _ANSWERED, call), read32(data, _BODY, big)
        put_number(p, row, F.success, False)
        put_number(p, row, F.fault, fault)
        is_refused = fault in _REFUSALS
    elif _BIND <= kind <= _ALTER_CONTEXT_RESP:
        _binding(p, data, call, pipe, name)

    logon = mix(pipe, _LOGON)
    if _BIND <= kind <= _AUTH3 and token_bytes and trailer >= HEADER_BYTES:
        if gss.read_token(p, data[trailer + _TRAILER_BYTES :], logon) == gss.CREDENTIALS:
            remember(p, connection(p), logon, True, data[:0])
    # NTLM's last message has no reply, so the next call's tells whether it was accepted.
    elif kind in (_RESPONSE, FAULT, _BIND_NAK) and recall(p, connection(p), logon, data[:0])[0]:
        remember(p, connection(p), logon, False, data[:0])
        gss.end_logon(p, logon, not is_refused)


@kernel
def _begin(p: Record, key: int, is_bind: bool, pipe: int, name: np.ndarray) -> int:
    row = begin(p, F.TABLE, _ASKED, key)
    put_number(p, row, F.request, is_bind)
    if len(name):
        put_utf16(p, row, F.pipe, name)
    address = p.scratch[_UUID_BYTES : _UUID_BYTES + _MAX_ADDRESS]
    size = recall(p, connection(p), mix(pipe, _ADDRESS), address)[1]
    if size > 0:
        put_text(p, row, F.named_pipe, address[:size])
    return row


@kernel
def _binding(p: Record, data: np.ndarray, call: int, pipe: int, name: np.ndarray) -> None:
    """An offer of contexts, or its answer, which has a result for each in the same order."""
    kind, offer, address, results = u8(data, TYPE), data, data[:0], data[:0]
    if p.from_client:
        remember(p, connection(p), mix(pipe, _OFFER), call, data[: _contexts_end(data)])
    else:
        offer = p.scratch[_UUID_BYTES + _MAX_ADDRESS : SCRATCH_END]
        asked, size = recall(p, connection(p), mix(pipe, _OFFER), offer)
        offer = offer[: size if asked == call and size > 0 else 0]
        if kind != _BIND_NAK and len(data) >= _BODY + 2:
            end = _BODY + 2 + read16(data, _BODY, u8(data, _REPRESENTATION) < _LITTLE_ENDIAN)
            address, results = data[_BODY + 2 : end][:_MAX_ADDRESS], data[(end + 3 & ~3) + 4 :]
            address = address[: find(address, 0, 0) if end <= len(data) else 0]
        if len(address):
            remember(p, connection(p), mix(pipe, _ADDRESS), 0, address)

    at, end, uuid = CALL_BYTES, _contexts_end(offer), p.scratch[:_UUID_BYTES]
    row, last, is_accepted = -1, 0, False
    while at < end:
        big = u8(offer, _REPRESENTATION) < _LITTLE_ENDIAN
        context = mix(pipe, read16(offer, at, big))
        for place in range(_UUID_BYTES):
            uuid[place] = u8(offer, at + 4 + _UUID_ORDER[int(big), place])
        at += _CONTEXT_BYTES + _SYNTAX_BYTES * u8(offer, at + 2)
        # Windows offers an interface once for each transfer syntax, which makes one event.
        key = digest(p, call, uuid)
        if p.from_client:
            if key != last:
                put_hex(p, _begin(p, key, True, pipe, name), F.uuid, uuid)
            # An accepted context keeps its interface, whatever is offered under its id later.
            if kind == _BIND or not recall(p, connection(p), context, data[:0])[0]:
                remember(p, connection(p), context, False, uuid)
        elif len(results) >= 2 or kind == _BIND_NAK:
            if key != last:
                if row >= 0:
                    put_number(p, row, F.success, is_accepted)
                row, is_accepted = extend(p, F.TABLE, _ANSWERED, key), False
                if len(address):
                    put_text(p, row, F.named_pipe, address)
            if len(results) and not be16(results, 0):
                remember(p, connection(p), context, True, uuid)
                is_accepted = True
            results = results[_RESULT_BYTES:]
        last = key
    if row >= 0:
        put_number(p, row, F.success, is_accepted)


@kernel
def _contexts_end(offer: np.ndarray) -> int:
    """Where the contexts whose interface can be read end."""
    at = CALL_BYTES
    for _ in range(u8(offer, _BODY) if len(offer) > _BODY else 0):
        if at + _CONTEXT_BYTES <= len(offer):
            at += _CONTEXT_BYTES + _SYNTAX_BYTES * u8(offer, at + 2)
    return at
