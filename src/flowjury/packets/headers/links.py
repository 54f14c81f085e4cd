"""Link layers and tunnels. Each step names the next layer by its EtherType and gives its offset."""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets.byteorder import be16, be32, read16, u8
from flowjury.packets.layout import ARP, RECEIVED, SENT, UDP

IPV4, IPV6, ETHERNET = 0x0800, 0x86DD, 0x6558
OTHER, SHORT, UNSUPPORTED, TOO_MANY = -1, -2, -3, -4
MAX_LAYERS, ETHERNET_BYTES = 16, 14

_PPP, _PPPOE, _LLC, _ERSPAN, _ERSPAN3 = 0x880B, 0x8864, 0, 0x88BE, 0x22EB
_VLAN_TAGS, _MPLS_LABELS = (0x8100, 0x88A8, 0x9100), (0x8847, 0x8848)
_MAX_8023_LENGTH, _SNAP = 1500, 0xAAAA0300  # a smaller EtherType is a length, and LLC follows
_PPP_FRAMING, _CISCO_HDLC, _PPP_IP = 0xFF03, (0x0F00, 0x8F00), (0x21, 0x57)
_ANY_IP = 0x10000  # the version is in the first four bits
_GRE, _IP_IN_IP, _IPV6_IN_IP = 47, 4, 41
_GRE_CHECKSUM, _GRE_KEY, _GRE_SEQUENCE, _GRE_ACK = 0x80, 0x20, 0x10, 0x80  # the last in byte 1
_VXLAN_PORT, _GENEVE_PORT, _GTP_PORT = 4789, 6081, 2152
_VXLAN_HAS_ID, _GTP_VERSION_1, _GTP_USER_DATA, _GTP_OPTIONS, _GTP_EXTENDED = 8, 0x30, 0xFF, 7, 4
_WIFI_KIND, _WIFI_DATA, _WIFI_QOS, _WIFI_PROTECTED, _WIFI_WDS = 0x4C, 0x08, 0x80, 0x40, 3
_NFLOG_PAYLOAD = 9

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
LINK_ETHERNET, LINK_RAW, LINK_WIFI, LINK_RADIOTAP = 1, 101, 105, 127
_PPI, _NFLOG, _COOKED, _COOKED2 = 192, 239, 113, 276
OUTGOING = 4  # Linux's packet type for what the machine sends or forwards


@kernel(inline=True)
def is_plain_ipv4(data: np.ndarray, frame: Record) -> bool:
    """Whether this is IPv4 straight in Ethernet, as most frames are."""
    is_ethernet = frame.link == LINK_ETHERNET and frame.start + ETHERNET_BYTES <= frame.end
    return is_ethernet and be16(data, frame.start + 12) == IPV4


@kernel(inline=True)
def open_link(data: np.ndarray, link: int, at: int, end: int) -> tuple[int, int]:
    """The first layer inside a frame of the given link type."""
    if link in (LINK_RADIOTAP, _PPI):
        if at + 8 > end:
            return SHORT, at
        link = read16(data, at + 4, False) if link == _PPI else LINK_WIFI
        at += read16(data, at + 2, False)
    if link == LINK_WIFI:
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
    if kind & _WIFI_KIND != _WIFI_DATA or flags & _WIFI_PROTECTED:
        return OTHER, at
    addresses = 4 if flags & _WIFI_WDS == _WIFI_WDS else 3
    return _LLC, at + 6 + 6 * addresses + (2 if kind & _WIFI_QOS else 0)


@kernel
def _nflog(data: np.ndarray, at: int, end: int) -> tuple[int, int]:
    while at + 4 <= end:
        big_endian = u8(data, at + 2) == 0  # attribute types are below 256
        length = read16(data, at, big_endian)
        if read16(data, at + 2, big_endian) == _NFLOG_PAYLOAD:
            return _ANY_IP, at + 4
        at += max((length + 3) & ~3, 4)
    return SHORT, at


@kernel(inline=True)
def unwrap(data: np.ndarray, layer: int, at: int, end: int) -> tuple[int, int]:
    """Skip Ethernet, VLAN, MPLS, PPPoE, PPP and LLC headers, down to IP or ARP."""
    for _ in range(MAX_LAYERS):
        if layer < 0 or layer in (IPV4, IPV6, ARP):
            return layer, at
        if at + (ETHERNET_BYTES if layer == ETHERNET else 4) > end:
            return SHORT, at
        if layer == ETHERNET:
            layer, at = be16(data, at + 12), at + ETHERNET_BYTES
        elif layer in _VLAN_TAGS:
            layer, at = be16(data, at + 2), at + 4
        elif layer in _MPLS_LABELS:  # IP follows the one with the bottom-of-stack bit
            layer, at = _ANY_IP if u8(data, at + 2) & 1 else layer, at + 4
        elif layer == _PPPOE:
            layer, at = _PPP, at + 6
        elif layer == _PPP:
            layer, at = _ppp(data, at)
        elif layer == _ANY_IP:
            version = u8(data, at) >> 4
            layer = IPV4 if version == 4 else IPV6 if version == 6 else OTHER
        elif layer <= _MAX_8023_LENGTH and be32(data, at) == _SNAP and at + 8 <= end:
            layer, at = be16(data, at + 6), at + 8
        else:
            return OTHER, at
    return TOO_MANY, at


@kernel
def _ppp(data: np.ndarray, at: int) -> tuple[int, int]:
    if be16(data, at) == _PPP_FRAMING:
        at += 2
    elif be16(data, at) in _CISCO_HDLC:
        return be16(data, at + 2), at + 4
    compressed = u8(data, at) & 1
    protocol, size = (u8(data, at), 1) if compressed else (be16(data, at), 2)
    return _ANY_IP if protocol in _PPP_IP else OTHER, at + size


@kernel(inline=True)
def may_tunnel(packet: Record) -> bool:
    if packet.protocol == UDP:
        return packet.dst_port in (_VXLAN_PORT, _GENEVE_PORT, _GTP_PORT)
    return packet.protocol in (_GRE, _IP_IN_IP, _IPV6_IN_IP)


@kernel
def open_tunnel(data: np.ndarray, packet: Record) -> tuple[int, int]:
    """The layer inside a GRE, ERSPAN, IP-in-IP, VXLAN, Geneve or GTP-U packet."""
    at, end = packet.payload_start, packet.payload_end
    if at + 12 > end:
        return OTHER, 0
    first = u8(data, at)
    if packet.protocol == _GRE:
        layer, after = be16(data, at + 2), at + 4
        numbered, acknowledges = first & _GRE_SEQUENCE, u8(data, at + 1) & _GRE_ACK
        for option in (first & _GRE_CHECKSUM, first & _GRE_KEY, numbered, acknowledges):
            after += 4 if option else 0
        if layer == _ERSPAN:  # ERSPAN II has a sequence number and a header; ERSPAN I has neither
            return ETHERNET, after + (8 if numbered else 0)
        return (ETHERNET, after + 12) if layer == _ERSPAN3 else (layer, after)
    if packet.protocol != UDP:
        return _ANY_IP, at
    if packet.dst_port == _VXLAN_PORT:
        return ETHERNET if first & _VXLAN_HAS_ID else OTHER, at + 8
    if packet.dst_port == _GENEVE_PORT:  # two bits of version, then the length of the options
        return be16(data, at + 2) if first >> 6 == 0 else OTHER, at + 8 + 4 * first
    if first & 0xF0 != _GTP_VERSION_1 or u8(data, at + 1) != _GTP_USER_DATA:
        return OTHER, 0
    at += 12 if first & _GTP_OPTIONS else 8
    while first & _GTP_EXTENDED and at < end and u8(data, at - 1) and u8(data, at):
        at += 4 * u8(data, at)
    return _ANY_IP, at
