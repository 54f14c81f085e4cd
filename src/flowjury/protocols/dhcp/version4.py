"""DHCP messages (RFC 2131) and their options (RFC 2132, 3396 and 4702)."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be32, u8
from flowjury.protocols.dhcp import DHCP, PORTS_4
from flowjury.protocols.dhcp.names import put_labels
from flowjury.protocols.lan.frames import MAC_BYTES, begin_message, mac_at
from flowjury.protocols.output import join, put_address, put_mac, put_number, put_real, put_text
from flowjury.protocols.parsing import find, reject

F = DHCP.ids()

_REQUEST, _REPLY = 1, 2
_CLIENT, _YOURS, _RELAY, _MAC, _SERVER_NAME, _FILE, _COOKIE, _OPTIONS = (
    12, 16, 24, 28, 44, 108, 236, 240,
)  # fmt: skip
_MAGIC = 0x63825363
_PAD, _LEASE_TIME, _OVERLOAD, _TYPE, _VENDOR_CLASS, _FQDN, _END = 0, 51, 52, 53, 60, 81, 255
_IN_FILE, _IN_SERVER_NAME, _AS_LABELS = 1, 2, 4

_TEXT_OPTIONS = {12: F.host_name, 15: F.domain, _VENDOR_CLASS: F.client_software, 252: F.wpad}
_ADDRESS_OPTIONS = {3: F.routers, 6: F.name_servers, 50: F.requested_addr, 54: F.server_addr}
_TEXTS, _ADDRESSES = (
    np.array([fields.get(code, -1) for code in range(256)])
    for fields in (_TEXT_OPTIONS, _ADDRESS_OPTIONS)
)


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    has_options = len(data) >= _OPTIONS and be32(data, _COOKIE) == _MAGIC
    is_usual = p.sender.port in PORTS_4 and p.receiver.port in PORTS_4
    if len(data) < _MAC or u8(data, 0) not in (_REQUEST, _REPLY) or not (has_options or is_usual):
        return reject(p)
    p.from_client = u8(data, 0) == _REQUEST
    row = begin_message(p, F.TABLE)
    if u8(data, 2) == MAC_BYTES:
        put_mac(p, row, F.mac, mac_at(data, _MAC))
    put_address(p, row, F.client_addr, data[_CLIENT : _CLIENT + 4])
    put_address(p, row, F.relay_addr, data[_RELAY : _RELAY + 4])
    if not p.from_client:
        put_address(p, row, F.assigned_addr, data[_YOURS : _YOURS + 4])
    if has_options:
        overload = _options(p, row, data[_OPTIONS:])
        if overload & _IN_FILE:
            _options(p, row, data[_FILE:_COOKIE])
        if overload & _IN_SERVER_NAME:
            _options(p, row, data[_SERVER_NAME:_FILE])
    return len(data)


@kernel
def _options(p: Record, row: int, data: np.ndarray) -> int:
    """Returns the bits that say where further options are."""
    at = overload = 0
    while at + 2 <= len(data) and u8(data, at) != _END:
        code, size = u8(data, at), u8(data, at + 1)
        if code == _PAD:
            at += 1
            continue
        value, at = data[at + 2 : at + 2 + size], at + 2 + size
        if not 0 < size == len(value):
            continue
        if _TEXTS[code] >= 0 and (p.from_client or code != _VENDOR_CLASS):
            join(p, 0)  # an option that comes again continues its value
            put_text(p, row, _TEXTS[code], value[: find(value, 0, 0)])
        elif _ADDRESSES[code] >= 0:
            for start in range(0, size, 4):
                put_address(p, row, _ADDRESSES[code], value[start : start + 4])
        elif code == _TYPE:
            put_number(p, row, F.msg_type, u8(value, 0))
        elif code == _LEASE_TIME and size == 4 and not p.from_client:
            put_real(p, row, F.lease_time, be32(value, 0))
        elif code == _FQDN and u8(value, 0) & _AS_LABELS:
            put_labels(p, row, F.client_fqdn, value[3:])
        elif code == _FQDN:
            put_text(p, row, F.client_fqdn, value[3 : find(value, 0, 3)])
        elif code == _OVERLOAD:
            overload = u8(value, 0)
    return overload
