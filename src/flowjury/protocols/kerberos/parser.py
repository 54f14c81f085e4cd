"""Exchanges with a KDC (RFC 4120), and the ticket in a change of password (RFC 3244).

A reply names its request only where it is encrypted, so it is paired with its flow's last one.
"""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be16, be32
from flowjury.protocols import ber
from flowjury.protocols.ber import element, integer, member
from flowjury.protocols.kerberos.tickets import (
    AP_REP,
    AP_REQ,
    AP_TICKET,
    AS_REP,
    AS_REQ,
    ETYPE,
    KRB_ERROR,
    REPLY,
    REQUEST,
    TGS_REP,
    TGS_REQ,
    F,
    put_code,
    put_name,
    put_string,
    put_ticket,
    read_application,
)
from flowjury.protocols.output import begin, put_address, put_number
from flowjury.protocols.padded import le8
from flowjury.protocols.parsing import lacks, reject

_VERSION, _LENGTH_BYTES, _MAX_READ, _MAX_MESSAGE, _MAX_ITEMS = 5, 4, 1 << 16, 1 << 20, 64
_PASSWORD_HEADER, _CHANGE_PASSWORD, _SET_PASSWORD = 6, 0x0001, 0xFF80

_PADATA, _BODY = 3, 4
_OPTIONS, _CNAME, _REALM, _SNAME, _ETYPES, _ADDRESSES, _ADDITIONAL_TICKETS = 0, 1, 2, 3, 8, 9, 11
_REPLY_CREALM, _REPLY_CNAME, _REPLY_TICKET, _REPLY_ENC_PART = range(3, 7)
_PADATA_TYPE, _PADATA_VALUE, _ADDRESS_TYPE, _ADDRESS, _USER_NAME = 1, 2, 0, 1, 0
_FORWARDABLE, _RENEWABLE = 0x4000, 0x0080  # in the options' first two bytes
_IPV4, _NETBIOS, _IPV6, _NETBIOS_NAME_BYTES = 2, 20, 24, 15
_PA_TGS_REQ, _PA_FOR_USER, _PA_FX_FAST = 1, 129, 136
_PROOFS = (2, 14, 15, 16, 138)  # a timestamp, PKINIT and two of its drafts, an encrypted challenge


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    size = len(data)
    if not p.datagram:
        if lacks(p, data, _LENGTH_BYTES) or len(data) < _LENGTH_BYTES:
            return 0
        size = _LENGTH_BYTES + be32(data, 0)
        if size > _MAX_MESSAGE:
            return reject(p)
        if lacks(p, data, min(size, _MAX_READ)):
            return 0
        data = data[_LENGTH_BYTES : min(size, _MAX_READ)]
    is_password = len(data) > _PASSWORD_HEADER and be16(data, 2) in (
        _CHANGE_PASSWORD,
        _SET_PASSWORD,
    )
    is_password = is_password and be16(data, 0) == size - (0 if p.datagram else _LENGTH_BYTES)
    tag, start, end = ber.outermost(data, _PASSWORD_HEADER if is_password else 0)
    kind = tag ^ (ber.APPLICATION | ber.CONSTRUCTED)
    tag, start, end = element(data, start, end)
    is_request = kind in (AS_REQ, TGS_REQ)
    first, last = member(data, start, end, 1 if is_request else 0)
    is_known = AS_REQ <= kind <= AP_REP or kind == KRB_ERROR
    if not is_known or tag != ber.SEQUENCE or integer(data, first, last) != _VERSION:
        return reject(p)
    p.from_client = is_request or kind == AP_REQ
    if is_request:
        row = begin(p, F.TABLE, REQUEST, 0)
        put_number(p, row, F.request_type, kind)
        _padata(p, row, data, member(data, start, end, _PADATA), kind)
        _body(p, row, data, member(data, start, end, _BODY))
    elif kind in (AS_REP, TGS_REP):
        row = begin(p, F.TABLE, REPLY, 0)
        put_number(p, row, F.request_type, AS_REQ if kind == AS_REP else TGS_REQ)
        put_number(p, row, F.success, True)
        put_string(p, row, F.client_realm, data, member(data, start, end, _REPLY_CREALM))
        put_name(p, row, F.ticket_client, data, member(data, start, end, _REPLY_CNAME))
        put_ticket(p, row, data, member(data, start, end, _REPLY_TICKET), False)
        start, end = member(data, start, end, _REPLY_ENC_PART)
        put_code(p, row, F.reply_cipher, data, member(data, start, end, ETYPE))
    else:
        read_application(p, data, kind, start, end, 0)
    return size


@kernel
def _padata(p: Record, row: int, data: np.ndarray, bounds: tuple[int, int], request: int) -> None:
    at, end = bounds
    has_proof, is_hidden = False, end > len(data)
    for _ in range(_MAX_ITEMS):
        if at == end:
            break
        _, start, at = element(data, at, end)
        first, last = member(data, start, at, _PADATA_TYPE)
        kind = integer(data, first, last)
        first, last = member(data, start, at, _PADATA_VALUE)
        _, first, last = element(data, first, last)
        has_proof |= kind in _PROOFS
        is_hidden |= kind == _PA_FX_FAST
        if kind == _PA_TGS_REQ:
            _, first, last = element(data, first, last)
            put_ticket(p, row, data, member(data, first, last, AP_TICKET), True)
        elif kind == _PA_FOR_USER:
            put_name(p, row, F.impersonated, data, member(data, first, last, _USER_NAME))
    if request == AS_REQ and (has_proof or not is_hidden):
        put_number(p, row, F.preauth, has_proof)


@kernel
def _body(p: Record, row: int, data: np.ndarray, bounds: tuple[int, int]) -> None:
    start, end = bounds
    at, last = member(data, start, end, _OPTIONS)
    if at < last <= len(data):
        options = le8(data, at + 1) << 8 | le8(data, at + 2)
        put_number(p, row, F.forwardable, options & _FORWARDABLE != 0)
        put_number(p, row, F.renewable, options & _RENEWABLE != 0)
    put_name(p, row, F.client, data, member(data, start, end, _CNAME))
    put_string(p, row, F.realm, data, member(data, start, end, _REALM))
    put_name(p, row, F.requested_service, data, member(data, start, end, _SNAME))
    for listed in (_ETYPES, _ADDRESSES, _ADDITIONAL_TICKETS):
        at, last = member(data, start, end, listed)
        for _ in range(_MAX_ITEMS):
            if at == last:
                break
            _, first, at = element(data, at, last)
            if listed == _ETYPES:
                put_code(p, row, F.offered_ciphers, data, (first, at))
            elif listed == _ADDITIONAL_TICKETS:
                put_ticket(p, row, data, (first, at), True)
            elif at <= len(data):
                low, high = member(data, first, at, _ADDRESS_TYPE)
                kind = integer(data, low, high)
                low, high = member(data, first, at, _ADDRESS)
                if kind == _NETBIOS:
                    put_string(
                        p, row, F.hostname, data, (low, min(high, low + _NETBIOS_NAME_BYTES))
                    )
                elif kind in (_IPV4, _IPV6):
                    put_address(p, row, F.address, data[low:high])
