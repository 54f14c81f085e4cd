"""Neighbour discovery (RFC 4861), with routes (RFC 4191) and name servers (RFC 8106)."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be16, u8
from flowjury.protocols.lan.frames import REQUEST_AND_REPLY, begin_unless_repeated, mac_at
from flowjury.protocols.native import copy
from flowjury.protocols.ndp import NDP, TYPES
from flowjury.protocols.output import join, put_address, put_digits, put_mac, put_number
from flowjury.protocols.parsing import reject

F = NDP.ids()
STATE = REQUEST_AND_REPLY

_ROUTER_SOLICITATION, _ROUTER_ADVERT, _NEIGHBOR_SOLICITATION, _NEIGHBOR_ADVERT, _REDIRECT = TYPES
_OPTIONS_START = np.array([8, 16, 24, 24, 40])
_SOURCE_MAC, _TARGET_MAC, _PREFIX, _ROUTE, _NAME_SERVERS = 1, 2, 3, 24, 25
_UNIT, _SLASH = 8, ord("/")


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    kind = u8(data, 0)
    if len(data) < _UNIT or not _ROUTER_SOLICITATION <= kind <= _REDIRECT or u8(data, 1):
        return reject(p)
    row = begin_unless_repeated(p, F.TABLE, F.repeats, state.last[kind & 1], data)
    if row < 0:
        return len(data)
    put_number(p, row, F.msg_type, kind)
    if kind == _ROUTER_ADVERT:
        put_number(p, row, F.managed, u8(data, 5) >> 7)
        put_number(p, row, F.other_config, u8(data, 5) >> 6 & 1)
        put_number(p, row, F.preference, u8(data, 5) >> 3 & 3)
        put_number(p, row, F.router_lifetime, be16(data, 6))
    if kind >= _NEIGHBOR_SOLICITATION and len(data) >= 24:
        put_address(p, row, F.target_addr, data[8:24])
    if kind == _NEIGHBOR_ADVERT:
        put_number(p, row, F.router, u8(data, 4) >> 7)
        put_number(p, row, F.solicited, u8(data, 4) >> 6 & 1)
        put_number(p, row, F.override, u8(data, 4) >> 5 & 1)
    if kind == _REDIRECT and len(data) >= 40:
        put_address(p, row, F.destination_addr, data[24:40])
    at = _OPTIONS_START[kind - _ROUTER_SOLICITATION]
    while at + _UNIT <= len(data) and 0 < _UNIT * u8(data, at + 1) <= len(data) - at:
        option = data[at : at + _UNIT * u8(data, at + 1)]
        code, at = u8(option, 0), at + len(option)
        if code == (_TARGET_MAC if kind >= _NEIGHBOR_ADVERT else _SOURCE_MAC):
            put_mac(p, row, F.mac, mac_at(option, 2) if len(option) == _UNIT else -1)
        elif kind == _ROUTER_ADVERT and code == _PREFIX and len(option) == 32:
            _put_prefix(p, row, F.prefixes, option[16:], u8(option, 2))
        elif kind == _ROUTER_ADVERT and code == _ROUTE:
            _put_prefix(p, row, F.routes, option[_UNIT:], u8(option, 2))
        elif kind == _ROUTER_ADVERT and code == _NAME_SERVERS:
            for start in range(_UNIT, len(option), 16):
                put_address(p, row, F.name_servers, option[start : start + 16])
    return len(data)


@kernel
def _put_prefix(p: Record, row: int, field: int, leading: np.ndarray, bits: int) -> None:
    address = p.scratch[:16]
    for at in range(copy(address, leading), 16):
        address[at] = 0
    put_address(p, row, field, address)
    join(p, _SLASH)
    put_digits(p, row, field, bits, 10, 1)
