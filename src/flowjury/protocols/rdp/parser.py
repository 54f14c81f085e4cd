"""RDP's X.224 connection request and confirm ([MS-RDPBCGR] 2.2.1.1 and 2.2.1.2)."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be16, read32, u8
from flowjury.protocols.output import begin, put_number, put_text
from flowjury.protocols.parsing import (
    CR,
    SPACE,
    constant,
    done,
    find,
    hand_back,
    lacks,
    reject,
    starts,
)
from flowjury.protocols.rdp import FLAGS, RDP, SECURITY

F = RDP.ids()
STATE = np.dtype([("parts", "i8")])

_REQUEST, _CONFIRM = 1, 2
_TPKT, _TLS_HANDSHAKE, _CONNECTION_REQUEST, _CONNECTION_CONFIRM = 3, 0x16, 0xE0, 0xD0
_HEADER, _NEGOTIATION, _MAX_SIZE = 11, 8, 512
_ASKS, _CHOOSES, _FAILS = 1, 2, 3
_STANDARD, _TILDE = 0, ord("~")
_COOKIE = constant(b"Cookie: mstshash=")
_SECURITY_BITS, _FLAG_BITS = tuple(bit for bit in SECURITY if bit), tuple(FLAGS)


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    part = _REQUEST if p.from_client else _CONFIRM
    if state.parts and u8(data, 0) == _TLS_HANDSHAKE and not p.resumed:
        return hand_back(p, 0)
    if u8(data, 0) != _TPKT:
        return done(p) if state.parts & part else reject(p)
    if lacks(p, data, _HEADER) or len(data) < _HEADER:
        return 0
    size = be16(data, 2)
    code = _CONNECTION_REQUEST if p.from_client else _CONNECTION_CONFIRM
    if u8(data, 5) != code or not _HEADER <= size <= _MAX_SIZE:
        return done(p) if state.parts else reject(p)
    if lacks(p, data, size):
        return 0
    body = data[_HEADER:size]
    # S7 and MMS connect by X.224 too, with parameters whose codes are not ASCII.
    if len(body) and u8(body, 0) > _TILDE:
        return reject(p)
    row = begin(p, F.TABLE, part, 0)
    state.parts |= part
    if p.from_client:
        _request(p, row, body, len(data) >= size)
    elif len(body) >= _NEGOTIATION and u8(body, 0) in (_CHOOSES, _FAILS):
        field = F.security_protocol if u8(body, 0) == _CHOOSES else F.failure
        put_number(p, row, field, read32(body, 4, False))
    elif size == _HEADER:
        put_number(p, row, F.security_protocol, _STANDARD)
    return size


@kernel
def _request(p: Record, row: int, body: np.ndarray, is_whole: bool) -> None:
    if len(body) and u8(body, 0) >= SPACE:  # a cookie, or a load balancer's token
        end = find(body, CR, 0)
        if starts(body, _COOKIE):
            put_text(p, row, F.cookie, body[len(_COOKIE) : end])
        body = body[end + 2 :]
    negotiates = len(body) >= _NEGOTIATION and u8(body, 0) == _ASKS
    offered, flags = (read32(body, 4, False), u8(body, 1)) if negotiates else (_STANDARD, 0)
    if offered == _STANDARD and (negotiates or is_whole):
        put_number(p, row, F.requested_protocols, _STANDARD)
    for bit in _SECURITY_BITS:
        if offered & bit:
            put_number(p, row, F.requested_protocols, bit)
    for bit in _FLAG_BITS:
        if flags & bit:
            put_number(p, row, F.flags, bit)
