"""Link layers and tunnels. Each step names the next layer by its EtherType and gives its offset."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be16, be32, read16, u8
from flowjury.packets.layout import ARP, RECEIVED, SENT, UDP

IPV4, IPV6, ETHERNET = 0x0800, 0x86DD, 0x6558
OTHER, SHORT, UNSUPPORTED, TOO_MANY = -1, -2, -3, -4
MAX_LAYERS = 16

_PPP, _PPPOE, _LLC = 0x880B, 0x8864, 0
_ANY_IP = 0x10000  # the version is in the first four bits
_GRE, _IP_IN_IP, _IPV6_IN_IP = 47, 4, 41
_VXLAN_PORT, _GENEVE_PORT, _GTP_PORT = 4789, 6081, 2152

# LINKTYPE: what follows a header of fixed size. Without a layer, the EtherType is at an offset.
_FIXED_LINKS = {
    0: (_ANY_IP, 4, 0),  # BSD loopback
    1: (ETHERNET, 0, 0),
    9: (_PPP, 0, 0),
    10: (_LLC, 13, 0),  # FDDI
    12: (_ANY_IP, 0, 0),
    14: (_ANY_IP, 0, 0),
    50: (_PPP, 0, 0),
    51: (_PPPOE, 0, 0),
    101: (_ANY_IP, 0, 0),
    104: (OTHER, 4, 2),  # Cisco HDLC
    108: (_ANY_IP, 4, 0),
    113: (OTHER, 16, 14),  # Linux cooked
    228: (_ANY_IP, 0, 0),
    229: (_ANY_IP, 0, 0),
    276: (OTHER, 20, 0),  # Linux cooked, version 2
}
_LINKS = np.array([_FIXED_LINKS.get(link, (UNSUPPORTED, 0, 0)) for link in range(277)])
_WIFI, _RADIOTAP, _PPI, _NFLOG = 105, 127, 192, 239
_COOKED, _COOKED2 = 113, 276
OUTGOING = 4  # Linux's packet type for what the machine sends or forwards


@kernel(inline=True)
def is_plain_ipv4(data: np.ndarray, frame: Record) -> bool:
    """Whether this is IPv4 straight in Ethernet, as most frames are."""
    return (
        frame.link == 1 and frame.start + 14 <= frame.end and be16(data, frame.start + 12) == IPV4
    )


@kernel(inline=True)
def open_link(data: np.ndarray, link: int, at: int, end: int) -> tuple[int, int]:
    """The first layer inside a frame of the given link type."""
    if link in (_RADIOTAP, _PPI):
        if at + 8 > end:
            return SHORT, at
        link = read16(data, at + 4, False) if link == _PPI else _WIFI
        at += read16(data, at + 2, False)
    if link == _WIFI:
        return _wifi(data, at, end)
    if link == _NFLOG:
        return _nflog(data, at + 4, end)
    if link >= len(_LINKS):
        return UNSUPPORTED, at
    layer, header = _LINKS[link, 0], _LINKS[link, 1]
    if at + header > end:
        return SHORT, at
    return be16(data, at + _LINKS[link, 2]) if layer == OTHER else layer, at + header


@kernel(inline=True)
def direction_of(data: np.ndarray, frame: Record) -> int:
    """Which way a frame went. Of the link headers, only Linux's cooked ones tell."""
    if frame.link in (_COOKED, _COOKED2) and frame.start + 16 <= frame.end:
        kind = u8(data, frame.start + (1 if frame.link == _COOKED else 10))
        return SENT if kind == OUTGOING else RECEIVED
    return frame.direction


@kernel
def _wifi(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    if at + 2 > end:
        return SHORT, at
    kind, flags = u8(data, at), u8(data, at + 1)
    if kind & 0x4C != 0x08 or flags & 0x40:  # no data, or encrypted
        return OTHER, at
    return _LLC, at + 24 + (6 if flags & 3 == 3 else 0) + (2 if kind & 0x80 else 0)


@kernel
def _nflog(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    while at + 4 <= end:
        big_endian = u8(data, at + 2) == 0  # attribute types are below 256
        length = read16(data, at, big_endian)
        if read16(data, at + 2, big_endian) == 9:
            return _ANY_IP, at + 4
        at += max((length + 3) & ~3, 4)
    return SHORT, at


@kernel(inline=True)
def unwrap(data: np.ndarray, layer: int, at: int, end: int) -> tuple[int, int]:
    """Skip Ethernet, VLAN, MPLS, PPPoE, PPP and LLC headers, down to IP or ARP."""
    for _ in range(MAX_LAYERS):
        if layer < 0 or layer in (IPV4, IPV6, ARP):
            return layer, at
        if at + (14 if layer == ETHERNET else 4) > end:
            return SHORT, at
        if layer == ETHERNET:
            layer, at = be16(data, at + 12), at + 14
        elif layer in (0x8100, 0x88A8, 0x9100):
            layer, at = be16(data, at + 2), at + 4
        elif layer in (0x8847, 0x8848):
            layer, at = _ANY_IP if u8(data, at + 2) & 1 else layer, at + 4
        elif layer == _PPPOE:
            layer, at = _PPP, at + 6
        elif layer == _PPP:
            layer, at = _ppp(data, at)
        elif layer == _ANY_IP:
            version = u8(data, at) >> 4
            layer = IPV4 if version == 4 else IPV6 if version == 6 else OTHER
        elif layer <= 1500 and be32(data, at) == 0xAAAA0300 and at + 8 <= end:
            layer, at = be16(data, at + 6), at + 8
        else:
            return OTHER, at
    return TOO_MANY, at


@kernel
def _ppp(data: np.ndarray, at: int) -> tuple[int, int]:
    if be16(data, at) == 0xFF03:
        at += 2
    elif be16(data, at) in (0x0F00, 0x8F00):  # Cisco HDLC
        return be16(data, at + 2), at + 4
    compressed = u8(data, at) & 1
    protocol = u8(data, at) if compressed else be16(data, at)
    return _ANY_IP if protocol in (0x21, 0x57) else OTHER, at + 2 - compressed


@kernel(inline=True)
def may_tunnel(packet: Record) -> bool:
    if packet.protocol == UDP:
        port = packet.dst_port
        return port in (_VXLAN_PORT, _GENEVE_PORT, _GTP_PORT)
    return packet.protocol == _GRE or packet.protocol == _IP_IN_IP or packet.protocol == _IPV6_IN_IP


@kernel
def open_tunnel(data: np.ndarray, packet: Record) -> tuple[int, int]:
    """The layer inside a GRE, ERSPAN, IP-in-IP, VXLAN, Geneve or GTP-U packet."""
    at, end = packet.payload_start, packet.payload_end
    if at + 12 > end:
        return OTHER, 0
    first = u8(data, at)
    if packet.protocol == _GRE:
        layer, after = be16(data, at + 2), at + 4
        for option in (first & 0x80, first & 0x20, first & 0x10, u8(data, at + 1) & 0x80):
            after += 4 if option else 0
        if layer == 0x88BE:  # ERSPAN II has a sequence number and a header; ERSPAN I has neither
            return ETHERNET, after + (8 if first & 0x10 else 0)
        return (ETHERNET, after + 12) if layer == 0x22EB else (layer, after)
    if packet.protocol != UDP:
        return _ANY_IP, at
    if packet.dst_port == _VXLAN_PORT:
        return ETHERNET if first & 0x08 else OTHER, at + 8
    if packet.dst_port == _GENEVE_PORT:
        return be16(data, at + 2) if first < 0x40 else OTHER, at + 8 + 4 * first
    if first & 0xF0 != 0x30 or u8(data, at + 1) != 0xFF:
        return OTHER, 0
    at += 12 if first & 7 else 8
    while first & 4 and at < end and u8(data, at - 1) and u8(data, at):
        at += 4 * u8(data, at)
    return _ANY_IP, at
