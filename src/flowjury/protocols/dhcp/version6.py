"""DHCPv6 messages (RFC 8415). A relayed message is read as the one that it carries."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be16, be32, u8
from flowjury.protocols.dhcp import DHCP, PORTS_6, VERSION_6
from flowjury.protocols.dhcp.names import put_labels
from flowjury.protocols.lan.frames import MAC_BYTES, begin_message, mac_at
from flowjury.protocols.output import put_address, put_mac, put_number, put_real, put_text
from flowjury.protocols.parsing import reject

F = DHCP.ids()

_ADVERTISE, _REPLY, _RECONFIGURE, _RELAY_FORWARD, _RELAY_REPLY = 2, 7, 10, 12, 13
_HEADER, _RELAY_HEADER = 4, 34
_CLIENT_ID, _ASSOCIATION, _ADDRESS, _RELAYED, _VENDOR_CLASS = 1, 3, 5, 9, 16
_NAME_SERVERS, _DOMAINS, _FQDN = 23, 24, 39
_MAC_AND_TIME, _MAC_ALONE, _UUID = 1, 3, 4  # kinds of identifier
_ETHERNET = 1


@kernel
def _option(data: np.ndarray, at: int, code: int) -> tuple[int, int]:
    """The bounds of an option's value, which are empty if it is not there whole."""
    while at + 4 <= len(data):
        start, at = at + 4, at + 4 + be16(data, at + 2)
        if be16(data, start - 4) == code and at <= len(data):
            return start, at
    return 0, 0


@kernel
def parse(p: Record, state: Record, data: np.ndarray) -> int:
    message, relay = data, data[:0]
    while len(message) and u8(message, 0) in (_RELAY_FORWARD, _RELAY_REPLY):
        start, end = _option(message, _RELAY_HEADER, _RELAYED)
        message, relay = message[start:end], message[2:18]
    if not len(message) or not 0 < u8(message, 0) < _RELAY_FORWARD:
        return reject(p)
    kind, at = u8(message, 0), _HEADER
    while at + 4 <= len(message):
        at += 4 + be16(message, at + 2)
    start, end = _option(message, _HEADER, _CLIENT_ID)
    identifier = be16(message, start) if end - start >= 6 else 0
    is_sound = at == len(message) and 0 < identifier <= _UUID
    if not (is_sound or (p.receiver.port in PORTS_6 and p.sender.hi != 0)):
        return reject(p)

    p.from_client = kind not in (_ADVERTISE, _REPLY, _RECONFIGURE)
    row = begin_message(p, F.TABLE)
    put_number(p, row, F.msg_type, VERSION_6 + kind)
    put_address(p, row, F.relay_addr, relay)
    if identifier in (_MAC_AND_TIME, _MAC_ALONE) and be16(message, start + 2) == _ETHERNET:
        start += 8 if identifier == _MAC_AND_TIME else 4
        put_mac(p, row, F.mac, mac_at(message, start) if end - start == MAC_BYTES else -1)
    _put_options(p, row, message)
    return len(data)


@kernel
def _put_options(p: Record, row: int, data: np.ndarray) -> None:
    start, end = _option(data, _HEADER, _ASSOCIATION)
    start, end = _option(data[:end], start + 12, _ADDRESS)
    if end - start >= 24:
        field = F.requested_addr if p.from_client else F.assigned_addr
        put_address(p, row, field, data[start : start + 16])
        if not p.from_client:
            put_real(p, row, F.lease_time, be32(data, start + 20))
    start, end = _option(data, _HEADER, _VENDOR_CLASS)
    if end - start > 6 and p.from_client:
        put_text(p, row, F.client_software, data[start + 6 : end][: be16(data, start + 4)])
    start, end = _option(data, _HEADER, _NAME_SERVERS)
    for at in range(start, end - 15, 16):
        put_address(p, row, F.name_servers, data[at : at + 16])
    start, end = _option(data, _HEADER, _DOMAINS)
    put_labels(p, row, F.domain, data[start:end])
    start, end = _option(data, _HEADER, _FQDN)
    put_labels(p, row, F.client_fqdn, data[start + 1 : end])
