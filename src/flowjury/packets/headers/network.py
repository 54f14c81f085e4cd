"""IPv4, IPv6 and ARP headers.

A reader sets the packet's addresses, protocol and size, and points its payload at what follows.
It returns an outcome and, for a fragment, the datagram's identifier and the offset in it.
"""

import numpy as np

from flowjury.kernel import Record, kernel
from flowjury.packets import layout
from flowjury.packets.byteorder import be16, be32, be64, u8
from flowjury.packets.headers.links import IPV4, MAX_LAYERS
from flowjury.packets.layout import BAD_IP, CUT_SHORT, FRAGMENT, IPV4_PREFIX, METERED

_HOP_BY_HOP, _ROUTING, _FRAGMENT_HEADER, _AUTHENTICATION, _DESTINATION = 0, 43, 44, 51, 60
_EXTENSIONS = (_HOP_BY_HOP, _ROUTING, _FRAGMENT_HEADER, _AUTHENTICATION, _DESTINATION)
_IPV4_BYTES, _IPV6_BYTES, _ARP_REPLY = 20, 40, 2
_MORE_FRAGMENTS, _IPV4_OFFSET, _IPV6_OFFSET = 0x2000, 0x1FFF, 0xFFF8


@kernel(inline=True)
def read_ip(
    data: np.ndarray, at: int, end: int, wire_end: int, packet: Record
) -> tuple[int, int, int]:
    if at + _IPV4_BYTES > end:
        return CUT_SHORT, 0, 0
    if u8(data, at) >> 4 == 6:
        return _ipv6(data, at, end, wire_end, packet)
    header = (u8(data, at) & 15) * 4
    size = be16(data, at + 2) or wire_end - at  # segmentation offload leaves the length at 0
    if u8(data, at) >> 4 != 4 or header < _IPV4_BYTES or size < header:
        return BAD_IP, 0, 0
    _ipv4_addresses(data, at + 12, at + 16, packet)
    packet.protocol = u8(data, at + 9)
    _set_payload(packet, at, at + header, size, end)
    fragment = be16(data, at + 6) & (_MORE_FRAGMENTS | _IPV4_OFFSET)
    packet.hints = FRAGMENT if fragment else 0
    return METERED, be16(data, at + 4), (fragment & _IPV4_OFFSET) * 8


@kernel
def _ipv6(
    data: np.ndarray, start: int, end: int, wire_end: int, packet: Record
) -> tuple[int, int, int]:
    at = start + _IPV6_BYTES
    if at > end:
        return CUT_SHORT, 0, 0
    following, length = u8(data, start + 6), be16(data, start + 4)
    offloaded = not length and following == layout.TCP
    size = max(wire_end - start, _IPV6_BYTES) if offloaded else _IPV6_BYTES + length
    packet.src_hi, packet.src_lo = be64(data, start + 8), be64(data, start + 16)
    packet.dst_hi, packet.dst_lo = be64(data, start + 24), be64(data, start + 32)
    packet.hints = identifier = offset = 0
    for _ in range(MAX_LAYERS):
        if offset or following not in _EXTENSIONS:
            packet.protocol = following
            _set_payload(packet, start, at, size, end)
            return METERED if at - start <= size else BAD_IP, identifier, offset
        if at + 8 > end:
            return CUT_SHORT, 0, 0
        length = (u8(data, at + 1) + 1) * 8
        if following == _AUTHENTICATION:
            length = (u8(data, at + 1) + 2) * 4
        elif following == _FRAGMENT_HEADER:
            length, identifier, offset = 8, be32(data, at + 4), be16(data, at + 2) & _IPV6_OFFSET
            packet.hints = FRAGMENT
        following, at = u8(data, at), at + length
    return layout.TOO_DEEP, 0, 0


@kernel
def read_arp(data: np.ndarray, at: int, end: int, packet: Record) -> int:
    if at + 8 > end:
        return CUT_SHORT
    hardware = u8(data, at + 4)
    if be16(data, at + 2) != IPV4 or u8(data, at + 5) != 4:
        return layout.NOT_IP
    size = 16 + 2 * hardware
    if at + size > end:
        return CUT_SHORT
    _ipv4_addresses(data, at + 8 + hardware, at + size - 4, packet)
    packet.protocol = layout.ARP
    packet.hints = layout.REPLY if be16(data, at + 6) == _ARP_REPLY else 0
    _set_payload(packet, at, at + size, size, end)
    return METERED


@kernel(inline=True)
def _ipv4_addresses(data: np.ndarray, source: int, target: int, packet: Record) -> None:
    packet.src_hi, packet.src_lo = 0, IPV4_PREFIX | be32(data, source)
    packet.dst_hi, packet.dst_lo = 0, IPV4_PREFIX | be32(data, target)


@kernel(inline=True)
def _set_payload(packet: Record, start: int, body: int, size: int, end: int) -> None:
    packet.size, packet.payload = size, start + size - body
    packet.payload_start, packet.payload_end = body, min(end, start + size)
